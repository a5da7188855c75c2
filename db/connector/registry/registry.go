// Package registry knows which connectors and formats exist, checks their options, and opens them.
// An option works or is refused.
package registry

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/jsonl"
	"github.com/freshet-db/freshet/db/connector/posixfs"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	rootOption    = "posix_fs.root"
	patternOption = "match_pattern"
	refreshOption = "refresh.interval.sec"

	defaultPollInterval = time.Second
)

// OpenSource returns the outside system that a source declares, without reaching it yet.
func OpenSource(e env.Env, r *catalog.Relation) (connector.Source, error) {
	c := r.Connector
	if c.Name != "posix_fs" {
		return nil, unknownConnector("source", c.Name, "posix_fs")
	}
	if _, ok := c.Options["compression_format"]; ok {
		return nil, sqlerr.Unsupported("the option compression_format")
	}
	if err := checkNames(c.Options, "posix_fs", rootOption, patternOption, refreshOption); err != nil {
		return nil, err
	}
	if c.Options[rootOption] == "" {
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "the option %s is required", rootOption).
			WithHint("Give it a directory on the server.")
	}
	if _, err := pollInterval(c); err != nil {
		return nil, err
	}
	newDecoder, err := decoderOf(r)
	if err != nil {
		return nil, err
	}
	source, err := posixfs.New(e, c.Options[rootOption], cmp.Or(c.Options[patternOption], "*"), newDecoder)
	if err != nil {
		return nil, err
	}
	return source, nil
}

func decoderOf(r *catalog.Relation) (func(columns []int) posixfs.Decoder, error) {
	c := r.Connector
	const accepted = "Write FORMAT PLAIN ENCODE JSON."
	switch {
	case c.Format == "":
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "a %s source needs a format", c.Name).WithHint(accepted)
	case c.Format != "plain" || c.Encode != "json":
		return nil, sqlerr.Unsupported("FORMAT %s ENCODE %s", strings.ToUpper(c.Format), strings.ToUpper(c.Encode)).WithHint(accepted)
	}
	if err := checkNames(c.EncodeOptions, "ENCODE JSON", jsonl.TimeModeOption); err != nil {
		return nil, err
	}
	mode, err := jsonl.ParseTimeMode(c.EncodeOptions[jsonl.TimeModeOption])
	fields := make([]types.Field, len(r.Columns))
	for i, column := range r.Columns {
		fields[i] = types.Field{Name: column.Name, Type: column.Type}
	}
	return func(columns []int) posixfs.Decoder { return jsonl.NewDecoder(fields, columns, mode) }, err
}

// ValidateSource checks a source that is being declared, and that it can be reached.
func ValidateSource(e env.Env, r *catalog.Relation) error {
	source, err := OpenSource(e, r)
	if err == nil {
		_, err = source.Splits()
	}
	return err
}

// PollInterval returns how often to list a valid source's splits.
func PollInterval(r *catalog.Relation) time.Duration {
	interval, _ := pollInterval(r.Connector)
	return interval
}

func pollInterval(c *catalog.Connector) (time.Duration, error) {
	value, ok := c.Options[refreshOption]
	if !ok {
		return defaultPollInterval, nil
	}
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || !(seconds >= 0.01 && seconds <= 86400) {
		return defaultPollInterval, invalidValue(refreshOption, value, "a number of seconds from 0.01 to 86400")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

func unknownConnector(use, name string, known ...string) error {
	return sqlerr.Unsupported("the %s connector %q", use, name).WithHint("%s", suggest(name, known))
}

func checkNames(options map[string]string, of string, known ...string) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(known, name) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "%s has no option %q", of, name).WithHint("%s", suggest(name, known))
		}
	}
	return nil
}

func suggest(name string, known []string) string {
	if near := catalog.Closest(name, known); near != "" {
		return "Perhaps you meant " + strconv.Quote(near) + "."
	}
	return "Accepted: " + strings.Join(known, ", ") + "."
}

func invalidValue(option, value, accepted string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", option, value).WithHint("Accepted: %s.", accepted)
}
