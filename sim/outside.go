package sim

import (
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/files"
	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/connector/sink"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// emptyOutside refuses to reach any outside system. A workload puts its model in the place of one.
func emptyOutside() registry.Outside {
	refuse := func(system string) error { return sqlerr.Unsupported("reaching %s from the simulator", system) }
	return registry.Outside{
		Keys: secret.Fixed(secret.Key{1}),
		Kafka: func(env.Env, *env.Cancel, kafka.Connection, kafka.Tuning) (kafka.Client, error) {
			return nil, refuse("Kafka")
		},
		Producer: func(env.Env, *env.Cancel, kafka.Connection, sink.Producing) (sink.Producer, error) {
			return nil, refuse("Kafka")
		},
		Get: func(env.Env, *env.Cancel, connector.Request) (int, []byte, error) {
			return 0, nil, refuse("an HTTP server")
		},
		S3: func(env.Env, *env.Cancel, files.Bucket) (env.Files, error) { return nil, refuse("S3") },
	}
}
