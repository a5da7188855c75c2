package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/connector/sink"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	typeOption         = "type"
	keyOption          = "primary_key"
	forceOption        = "force_append_only"
	ignoreOption       = "ignore_delete"
	snapshotOption     = "snapshot"
	appendOnly         = "append-only"
	kafkaConnector     = "kafka"
	blackholeConnector = "blackhole"
)

// anySinkOptions are those that every sink takes.
var anySinkOptions = option.Table{
	{Name: typeOption, Choices: []string{appendOnly, sink.Upsert, sink.Debezium}},
	{Name: keyOption},
	{Name: forceOption},
	{Name: ignoreOption},
	{Name: snapshotOption, Default: "true"},
}

var sinkOptions = map[string]option.Table{
	blackholeConnector:     nil,
	catalog.TableConnector: nil,
	kafkaConnector:         sink.KafkaOptions,
	"postgres":             postgres.SinkOptions["postgres"],
	"jdbc":                 postgres.SinkOptions["jdbc"],
}

func readSinkOptions(c *catalog.Connector) *option.Values {
	return slices.Concat(anySinkOptions, sinkOptions[c.Name]).Read("a "+c.Name+" sink", c.Options)
}

// DeclareDelivery works out from a new sink's options what it sends. The sink's AppendOnly says
// whether its input is. One that goes into a table comes with that table's part of its Delivery.
// A blackhole is left with none.
func DeclareDelivery(r *catalog.Relation, revealed *catalog.Connector) error {
	c := revealed
	if _, known := sinkOptions[c.Name]; !known || c.Name == catalog.TableConnector && r.Delivery == nil {
		return sqlerr.Unsupported("the sink connector %q", c.Name).
			WithHint("%s", option.Suggest(c.Name, []string{kafkaConnector, "postgres", "jdbc", blackholeConnector}))
	}
	v, encode := readSinkOptions(c), sink.EncodeOptions.Read("ENCODE "+strings.ToUpper(c.Encode), c.EncodeOptions)
	delivery, key := cmp.Or(r.Delivery, &catalog.Delivery{}), readKey(r, v)
	forced := v.Bool(forceOption) || encode.Bool(forceOption)
	delivery.IgnoreDeletes, delivery.SkipSnapshot = forced || v.Bool(ignoreOption), !v.Bool(snapshotOption)
	kind := v.Choice(typeOption)
	switch {
	case c.Name == kafkaConnector:
		formatted := strings.Replace(c.Format, sink.Plain, appendOnly, 1)
		if kind != "" && c.Format != "" && kind != formatted {
			v.Refuse(typeOption, formatted+", as the format has it")
		}
		kind = formatted
		_, err := sink.ReadEncoding(r, key, encode)
		v.Fail(err)
	case c.Format != "":
		v.Fail(sqlerr.Unsupported("a format for a %s sink", c.Name))
	case kind == sink.Debezium:
		v.Refuse(typeOption, "append-only, upsert")
	case c.Name == catalog.TableConnector:
		if key != nil && !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(delivery.Key))) {
			v.Refuse(keyOption, "the columns that go into the table's primary key")
		}
		key = delivery.Key
		if key == nil {
			kind = appendOnly
		}
	case c.Name != blackholeConnector:
		v.Require(typeOption)
	}
	switch {
	case v.Err() != nil:
		return v.Err()
	case kind == appendOnly && !r.AppendOnly && !delivery.IgnoreDeletes:
		return errRetracts(c)
	case c.Name == blackholeConnector:
		return nil
	case kind == appendOnly:
		delivery.Key = nil
	case key == nil:
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "the option %s is required for %s output", keyOption, kind).
			WithHint("Name the columns that identify a row, as in primary_key = 'a,b'.")
	default:
		delivery.Key = key
	}
	r.Delivery = delivery
	return nil
}

func errRetracts(c *catalog.Connector) error {
	remedy := "Use type = 'upsert'"
	switch c.Name {
	case kafkaConnector:
		remedy = "Use FORMAT UPSERT"
	case catalog.TableConnector:
		remedy = "Write the whole primary key of a table that is not APPEND ONLY"
	}
	return sqlerr.New(sqlerr.InvalidObjectDefinition, "the sink is append-only, but its input can update and delete rows").
		WithHint("%s, or force_append_only = 'true' to drop the deletes.", remedy)
}

func readKey(r *catalog.Relation, v *option.Values) (key []int) {
	if !v.Has(keyOption) {
		return nil
	}
	for name := range strings.SplitSeq(v.Text(keyOption), ",") {
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(r.Columns, func(c catalog.Column) bool { return c.Name == name })
		switch {
		case i < 0:
			v.Fail(sqlerr.New(sqlerr.UndefinedColumn, "column %q named in %s is not among the sink's", name, keyOption))
		case slices.Contains(key, i):
			v.Fail(sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in %s", name, keyOption))
		default:
			key = append(key, i)
		}
	}
	return key
}

// OpenSink reaches the outside target of a sink that has a Delivery, and checks that it fits.
func (o Outside) OpenSink(e env.Env, cancel *env.Cancel, r *catalog.Relation, revealed *catalog.Connector) (sink.Target, error) {
	v := readSinkOptions(revealed)
	if revealed.Name == kafkaConnector {
		connection, producing := kafka.ReadConnection(v, e.Files()), sink.ReadProducing(r, v)
		encoding, err := sink.ReadEncoding(r, readKey(r, v), sink.EncodeOptions.Read("ENCODE", revealed.EncodeOptions))
		if err := cmp.Or(v.Err(), err); err != nil {
			return nil, err
		}
		producer, err := o.Producer(e, cancel, connection, producing)
		return sink.NewKafka(e, r, encoding, producer), err
	}
	connection, destination := postgres.ReadSink(e.Files(), r, v)
	if v.Err() != nil {
		return nil, v.Err()
	}
	session, err := o.Postgres(e, cancel, connection)
	if err != nil {
		return nil, err
	}
	target, err := session.Target(destination)
	if err != nil {
		session.Close()
	}
	return target, err
}
