// Package kafka reads and writes Kafka topics.
//
// As a source, each partition is a split, and offsets are Kafka's own. As a sink, it writes in Kafka
// transactions. The brokers are reached through a Consumer and a Producer, which package live
// implements and the simulator models.
package kafka

import (
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
)

// Definition describes the Kafka connector.
func Definition(dialConsumer DialConsumer, dialProducer DialProducer) connector.Definition {
	return connector.Definition{
		Name:  "kafka",
		Reach: connector.Network,
		Source: &connector.SourceDefinition{
			Options:      sourceOptions,
			FixedOptions: []string{topicOption},
			Formats: []connector.FormatClause{
				{Format: format.Plain, Encode: format.JSON},
				{Format: format.Plain, Encode: format.CSV},
				{Format: format.Plain, Encode: format.Bytes},
				{Format: format.Plain, Encode: format.Avro},
				{Format: format.Plain, Encode: format.Protobuf},
				{Format: format.Upsert, Encode: format.JSON},
				{Format: format.Upsert, Encode: format.Avro},
				{Format: format.Upsert, Encode: format.Protobuf},
				{Format: format.Debezium, Encode: format.JSON},
				{Format: format.Debezium, Encode: format.Avro},
			},
			Includes:       []string{"key", "timestamp", "partition", "offset", "header", "payload"},
			Resets:         connector.ResetAnywhere,
			SplitNoun:      "partition",
			CountsMessages: true,
			Open:           func(c connector.Config) (connector.Source, error) { return openSource(c, dialConsumer) },
		},
		Sink: &connector.SinkDefinition{
			Options:       sinkOptions,
			EncodeOptions: encodeOptions,
			Declare:       declareSink,
			UpsertHint:    "Use FORMAT UPSERT",
			Open:          func(c connector.SinkConfig) (connector.Target, error) { return openTarget(c, dialProducer) },
		},
	}
}
