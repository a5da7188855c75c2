package sink

import (
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	createTopicOption  = "properties.allow.auto.create.topics"
	compressionOption  = "properties.compression.codec"
	timeoutOption      = "properties.message.timeout.ms"
	messageBytesOption = "properties.message.max.bytes"
	idempotenceOption  = "properties.enable.idempotence"
	zoneOption         = "timestamptz.handling.mode"
	jsonbOption        = "jsonb.handling.mode"
	schemasOption      = "schemas.enable"
)

// KafkaOptions are those of a Kafka sink, but for those of any sink.
var KafkaOptions = slices.Concat(kafka.ConnectionOptions, option.Table{
	{Name: createTopicOption},
	{Name: compressionOption, Default: "snappy", Choices: []string{"none", "gzip", "snappy", "lz4", "zstd"}},
	{Name: timeoutOption, Default: "30000"},
	{Name: messageBytesOption, Default: "1000012"},
	// Transactions allow nothing else.
	{Name: idempotenceOption, Choices: []string{"true"}},
	{Name: "properties.request.required.acks", Choices: []string{"-1", "all"}},
})

// EncodeOptions are those that follow a Kafka sink's ENCODE.
var EncodeOptions = option.Table{
	{Name: "force_append_only"},
	{Name: zoneOption, Default: UTCString, Choices: []string{UTCString, UTCWithoutSuffix, Milli, Micro}},
	{Name: jsonbOption, Default: "string", Choices: []string{"string", "dynamic"}},
	{Name: schemasOption},
}

// DialProducer checks that the topic exists. The producer's calls end when the token fires.
type DialProducer func(e env.Env, cancel *env.Cancel, c kafka.Connection, p Producing) (Producer, error)

// Producing says how a Producer works.
type Producing struct {
	// ID is the transactional id, and the consumer group whose offset carries the position.
	ID           string
	CreateTopic  bool
	Compression  string
	MessageBytes int32
	// Timeout bounds the sending of some messages, and the end of a transaction.
	Timeout time.Duration
}

// ReadProducing reads KafkaOptions, and leaves any fault in the values.
func ReadProducing(r *catalog.Relation, v *option.Values) Producing {
	return Producing{
		ID: r.Identity(), CreateTopic: v.Bool(createTopicOption), Compression: v.Choice(compressionOption),
		MessageBytes: int32(v.Int(messageBytesOption, 1000, 64<<20)),
		Timeout:      v.Duration(timeoutOption, time.Millisecond, time.Second, 15*time.Minute),
	}
}

// ReadEncoding reads the EncodeOptions and the format of a sink whose messages have a key, or none.
func ReadEncoding(r *catalog.Relation, key []int, v *option.Values) (Encoding, error) {
	c := r.Connector
	e := Encoding{
		Format: c.Format, Key: key, BareKey: c.KeyEncode != "", BareValue: c.Encode == "bytes",
		JSON: JSONStyle{Timestamptz: v.Choice(zoneOption), NestedJSONB: v.Choice(jsonbOption) == "dynamic", Debezium: c.Format == Debezium},
	}
	const accepted = "Write FORMAT PLAIN, UPSERT or DEBEZIUM with ENCODE JSON, or FORMAT PLAIN ENCODE BYTES."
	switch {
	case c.Format == "":
		v.Fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "a Kafka sink needs a format").WithHint(accepted))
	case !slices.Contains([]string{"plain json", "plain bytes", "upsert json", "debezium json"}, c.Format+" "+c.Encode):
		v.Fail(sqlerr.Unsupported("a sink with FORMAT %s ENCODE %s", strings.ToUpper(c.Format), strings.ToUpper(c.Encode)).WithHint(accepted))
	case v.Bool(schemasOption):
		v.Fail(sqlerr.Unsupported("%s", schemasOption))
	case e.BareValue && (len(r.Columns) != 1 || r.Columns[0].Type.Kind != types.KindBytea):
		v.Fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "ENCODE BYTES needs exactly one column, of type bytea"))
	case e.BareKey:
		v.Fail(checkBareKey(r, key))
	}
	return e, v.Err()
}

func checkBareKey(r *catalog.Relation, key []int) error {
	encode := strings.ToUpper(r.Connector.KeyEncode)
	kinds, named := []types.Kind{types.KindText, types.KindUUID, types.KindBool, types.KindInt16, types.KindInt32, types.KindInt64}, "text, uuid, boolean or integer"
	if encode == "BYTES" {
		kinds, named = []types.Kind{types.KindBytea}, "bytea"
	} else if encode != "TEXT" {
		return sqlerr.Unsupported("KEY ENCODE %s", encode).WithHint("Accepted: TEXT, BYTES.")
	}
	if len(key) != 1 || !slices.Contains(kinds, r.Columns[key[0]].Type.Kind) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "KEY ENCODE %s needs a primary_key of one %s column", encode, named)
	}
	return nil
}
