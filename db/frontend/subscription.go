package frontend

import (
	"maps"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	subscriptionRetention = "retention"
	// longestSpan keeps a retention or a timeout well inside a time.Duration.
	longestSpan = 100 * 365 * 24 * time.Hour
)

// parseDuration reads the interval text of an option. A month is 30 days.
func parseDuration(option, text string, least time.Duration) (time.Duration, error) {
	value, err := types.ParseText(types.Interval, []byte(text), time.UTC)
	span := value.Span
	micros := float64(span.Micros) + (float64(span.Days)+30*float64(span.Months))*types.MicrosPerDay
	if err != nil || micros < float64(least.Microseconds()) || micros > float64(longestSpan.Microseconds()) {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", option, text).
			WithHint("Give an interval from %v to 100 years, such as '5s' or '1 day'.", least)
	}
	return time.Duration(micros) * time.Microsecond, nil
}

// subscribe gives a subscription its relation and retention, and the definition that says so.
func (sc *scope) subscribe(r *catalog.Relation, of catalog.ID, text string) error {
	retention, err := parseDuration(subscriptionRetention, text, time.Second)
	r.Feed = &catalog.Feed{Of: of, RetentionMicros: retention.Microseconds()}
	r.Definition = "CREATE SUBSCRIPTION " + parse.QuoteIdent(r.Name) + " FROM " + sc.RelationName(sc.Catalog.Relation(of)) +
		" WITH" + optionList(map[string]string{subscriptionRetention: text}, nil)
	return err
}

// keepsChanges reports whether a relation has a job whose changes can be followed.
func keepsChanges(r *catalog.Relation) bool {
	return r.Kind == catalog.Table || r.Kind == catalog.MaterializedView
}

func (d *draft) createSubscription(n *parse.CreateSubscription) error {
	schema, err := d.home(n.Name, n.IfNotExists)
	if schema == nil {
		return err
	}
	from, err := d.find(n.From)
	if err != nil {
		return err
	}
	if !keepsChanges(from) {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot subscribe to %s %q", kindName(from), from.Name).
			WithHint("Subscribe to a table or a materialized view.")
	}
	for _, name := range slices.Sorted(maps.Keys(n.With)) {
		if name != subscriptionRetention {
			return sqlerr.Unsupported("the subscription option %q", name).WithHint("A subscription takes %s.", subscriptionRetention)
		}
	}
	retention, given := n.With[subscriptionRetention]
	if !given {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a subscription needs a retention").WithHint("Add WITH (retention = '1 day').")
	}
	r := &catalog.Relation{Kind: catalog.Subscription, Name: n.Name.Name, DependsOn: []catalog.ID{from.ID}}
	if err := d.subscribe(r, from.ID, retention); err != nil {
		return err
	}
	return d.create(r, schema.ID)
}
