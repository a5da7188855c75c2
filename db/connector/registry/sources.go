// Package registry knows which connectors and formats exist, checks their options, and opens them.
// An option works or is refused.
package registry

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/datagen"
	"github.com/freshet-db/freshet/db/connector/files"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/connector/pubnub"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A sourceKind is what one connector accepts.
type sourceKind struct {
	// formats has each accepted format and encoding, with a space between.
	formats  []string
	includes []string
	// fleeting sources hold no messages, spell their own, and are reached only by a job.
	fleeting bool
	fields   []types.Field
}

var (
	fileKind    = sourceKind{formats: []string{"plain json", "plain csv", "plain parquet"}, includes: []string{"file", "offset", "payload"}}
	sourceKinds = map[string]sourceKind{
		"posix_fs": fileKind,
		"s3":       fileKind,
		"datagen":  {formats: []string{" ", "plain json", "plain bytes", "native native"}, fleeting: true},
		"pubnub":   {formats: []string{" "}, fleeting: true, fields: pubnub.Fields},
		"kafka": {
			formats: []string{
				"plain json", "plain csv", "plain bytes", "plain avro", "plain protobuf",
				"upsert json", "upsert avro", "upsert protobuf", "debezium json", "debezium avro",
			},
			includes: []string{"key", "timestamp", "partition", "offset", "header", "payload"},
		},
	}
)

func kindOf(c *catalog.Connector) (sourceKind, error) {
	kind, ok := sourceKinds[c.Name]
	if c.Name == catalog.CDCConnector {
		return kind, sqlerr.Unsupported("reading or altering a CDC source directly").WithHint("Create tables FROM it, and use those.")
	} else if !ok {
		return kind, sqlerr.Unsupported("the source connector %q", c.Name).WithHint("%s", option.Suggest(c.Name, append(slices.Sorted(maps.Keys(sourceKinds)), catalog.CDCConnector)))
	}
	if slices.Contains(kind.formats, c.Format+" "+c.Encode) {
		return kind, nil
	}
	var accepted []string
	for _, pair := range kind.formats {
		accepted = append(accepted, cmp.Or(strings.Replace(strings.ToUpper(strings.TrimSpace(pair)), " ", " ENCODE ", 1), "none"))
	}
	err := sqlerr.Unsupported("FORMAT %s ENCODE %s for a %s source", strings.ToUpper(c.Format), strings.ToUpper(c.Encode), c.Name)
	if c.Format == "" {
		err = sqlerr.New(sqlerr.InvalidObjectDefinition, "a %s source needs a format", c.Name)
	}
	return kind, err.WithHint("Accepted after FORMAT: %s.", strings.Join(accepted, ", "))
}

// CheckInclude refuses an INCLUDE clause that a connector cannot fill.
func CheckInclude(c *catalog.Connector, field string) error {
	kind, err := kindOf(c)
	switch {
	case err != nil:
		return err
	case !slices.Contains(kind.includes, field):
		return sqlerr.Unsupported("INCLUDE %s for a %s source", field, c.Name).WithHint("%s", option.Suggest(field, kind.includes))
	case field == "payload" && (c.Encode == format.CSV || c.Encode == format.Bytes):
		return sqlerr.Unsupported("INCLUDE payload under ENCODE %s", strings.ToUpper(c.Encode))
	}
	return nil
}

// Source is an opened connector. Its errors show no secret.
type Source struct {
	connector.Source
	// PollInterval is how often to list its splits.
	PollInterval time.Duration

	kind     sourceKind
	format   *format.Format
	revealed *catalog.Connector
}

// OpenSource returns the outside system that a relation reads, without reaching it yet. Its calls
// end when the token fires.
func (o Outside) OpenSource(e env.Env, cancel *env.Cancel, in *catalog.Catalog, r *catalog.Relation) (*Source, error) {
	s, r, err := o.openFormat(e, cancel, in, r)
	if err != nil {
		return nil, err
	}
	var v *option.Values
	switch c := r.Connector; c.Name {
	case "posix_fs":
		v = files.DirectoryOptions.Read(c.Name, c.Options)
		s.Source, s.PollInterval = files.InDirectory(e, v, s.format), files.PollInterval(v)
	case "s3":
		v = files.BucketOptions.Read(c.Name, c.Options)
		s.PollInterval = files.PollInterval(v)
		s.Source = files.InBucket(e, cancel, o.S3, v, s.format)
	case "kafka":
		v = kafka.SourceOptions.Read(c.Name, c.Options)
		s.Source = kafka.New(e, cancel, o.Kafka, v, s.format)
	case "datagen":
		v = datagen.Options(r).Read(c.Name, c.Options)
		s.Source = datagen.New(e, cancel, r, v, s.format)
	default:
		v = pubnub.Options.Read(c.Name, c.Options)
		s.Source = pubnub.New(e, cancel, o.Get, o.PubNubOrigin, v, s.format)
	}
	if err := v.Err(); err != nil {
		return nil, s.Conceal(err)
	}
	return s, nil
}

// openFormat also returns a copy of the relation with its secrets revealed.
func (o Outside) openFormat(e env.Env, cancel *env.Cancel, in *catalog.Catalog, r *catalog.Relation) (_ *Source, _ *catalog.Relation, err error) {
	s := &Source{PollInterval: time.Second}
	s.kind, err = kindOf(r.Connector)
	if err != nil {
		return nil, nil, err
	}
	s.revealed, err = o.Reveal(in, r.Connector)
	if err != nil {
		return nil, nil, err
	}
	r = new(*r)
	r.Connector = s.revealed
	if s.kind.fleeting {
		s.format, err = format.OfJSON(r), option.Table{}.Read("its ENCODE", r.Connector.EncodeOptions).Err()
	} else {
		s.format, err = format.New(e, cancel, o.Get, r)
	}
	return s, r, s.Conceal(err)
}

// Conceal takes the source's secrets out of an error of one of its readers.
func (s *Source) Conceal(err error) error { return Conceal(s.revealed, err) }

// Splits implements connector.Source.
func (s *Source) Splits() ([]connector.Split, error) {
	splits, err := s.Source.Splits()
	return splits, s.Conceal(err)
}

// ExternalColumns returns the columns that a relation's connector or external schema declares, or nil.
func (o Outside) ExternalColumns(e env.Env, cancel *env.Cancel, in *catalog.Catalog, r *catalog.Relation) ([]types.Field, error) {
	s, _, err := o.openFormat(e, cancel, in, r)
	if err != nil {
		return nil, err
	} else if s.kind.fleeting {
		return s.kind.fields, nil
	}
	fields, err := s.format.Fields()
	return fields, s.Conceal(err)
}

// ValidateSource checks a source or table that is being declared, and lists its splits unless it is fleeting.
func (o Outside) ValidateSource(e env.Env, cancel *env.Cancel, in *catalog.Catalog, r *catalog.Relation) ([]connector.Split, error) {
	s, err := o.OpenSource(e, cancel, in, r)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if s.kind.fleeting {
		return nil, nil
	} else if err := s.format.Check(); err != nil {
		return nil, s.Conceal(err)
	}
	return s.Splits()
}
