// Package joboption works out how a relation's job is to run: its parallelism, its rate limits and
// its resource group. They come from the session's settings, and then from WITH and ALTER.
package joboption

import (
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// readsOutside reports whether a relation takes its rows from writes or a connector, and not from a query.
func readsOutside(r *catalog.Relation) bool {
	return r.Kind == catalog.Table || r.Kind == catalog.Source
}

// FromSettings returns the options that a session's settings give a new relation.
func FromSettings(v *scope.Settings, r *catalog.Relation) (o catalog.JobOptions) {
	if r.Kind == catalog.View {
		return o
	}
	o.Parallelism = r.DefaultPolicy()
	o.MaxParallelism = *limitSetting(v, settings.StreamingMaxParallelism)
	switch {
	case !readsOutside(r):
		o.BackfillParallelism = policySetting(v, settings.StreamingParallelism+"_for_backfill")
		o.BackfillRate = limitSetting(v, settings.BackfillRateLimit)
		o.Background = v.Is(settings.BackgroundDDL)
	case r.Connector != nil:
		o.SourceRate = limitSetting(v, settings.SourceRateLimit)
		o.Background = r.Kind == catalog.Table && v.Is(settings.BackgroundDDL)
	}
	// The setting for this kind of relation wins over the general one.
	forKind := "_for_" + strings.ReplaceAll(resolve.KindName(r), " ", "_")
	for _, suffix := range []string{"", forKind} {
		if policy := policySetting(v, settings.StreamingParallelism+suffix); policy != nil {
			o.Parallelism = *policy
		}
	}
	return o
}

// policySetting returns a parallelism setting, or nil if it is "default".
func policySetting(v *scope.Settings, name string) *catalog.Policy {
	if policy, err := catalog.ParsePolicy(v.Get(name)); err == nil {
		return &policy
	}
	return nil
}

// limitSetting returns an integer setting, or nil if it is negative.
func limitSetting(v *scope.Settings, name string) *int {
	limit, _ := parseRate(name, v.Get(name)) // SET has checked it
	return limit
}

// parseRate reads a number of rows per second. It returns nil for no limit.
func parseRate(option, value string) (*int, error) {
	n, err := strconv.ParseInt(value, 10, 32)
	switch {
	case strings.EqualFold(value, "default") || err == nil && n == -1:
		return nil, nil
	case err != nil || n < 0:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", option, value).
			WithHint("Give a number of rows per second, or DEFAULT for no limit.")
	}
	return new(int(n)), nil
}

// ParsePolicy reads a parallelism. It returns nil for DEFAULT.
func ParsePolicy(value string) (*catalog.Policy, error) {
	if strings.EqualFold(value, "default") {
		return nil, nil
	}
	policy, err := catalog.ParsePolicy(value)
	return &policy, err
}

// Set changes one option of a relation, which must be new or a copy.
func Set(r *catalog.Relation, option, value string) (err error) {
	o := &r.Job
	switch {
	case r.Kind == catalog.Source && option != parse.Parallelism && option != parse.SourceRateLimit:
		return sqlerr.New(sqlerr.WrongObjectType, "source %q has no %s", r.Name, option).
			WithHint("A source has no job of its own. Set it on the jobs that read the source.")
	case option == parse.Parallelism:
		var policy *catalog.Policy
		policy, err = ParsePolicy(value)
		o.Parallelism = r.DefaultPolicy()
		if policy != nil {
			o.Parallelism = *policy
		}
	case option == parse.BackfillParallelism:
		o.BackfillParallelism, err = ParsePolicy(value)
	case option == parse.BackfillRateLimit:
		o.BackfillRate, err = parseRate(option, value)
	case option == parse.SourceRateLimit:
		o.SourceRate, err = parseRate(option, value)
	case option == parse.ResourceGroup:
		o.ResourceGroup = value
	default:
		invariant.Failf("joboption: %q is not an option of a job", option)
	}
	return err
}
