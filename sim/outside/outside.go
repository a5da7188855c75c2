// Package outside models the systems that connectors reach: a Kafka broker, a PostgreSQL database with logical
// replication, and the tables and topics that sinks write. Each implements the interface of the real client,
// so everything above that interface is the code that runs in production. A workload adds the models that it
// needs to the cluster's Systems, and changes or inspects them directly.
package outside

import (
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/files"
	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/connector/sink"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Systems is the set of outside systems that a simulated cluster can reach.
type Systems struct {
	// Clients goes into the configuration of every process.
	Clients registry.Outside
	// databases has the PostgreSQL servers, by host.
	databases map[string]postgres.Connect
}

// NewSystems returns an empty set. A connector that dials a system that was not added gets an error.
func NewSystems() *Systems {
	s := &Systems{Clients: refusingClients(), databases: map[string]postgres.Connect{}}
	s.Clients.Postgres = s.connectPostgres
	return s
}

// AddBroker makes every Kafka source read from b.
func (s *Systems) AddBroker(b *Broker) { s.Clients.Kafka = b.dialConsumer }

// AddUpstream puts a database for CDC sources at a host.
func (s *Systems) AddUpstream(host string, u *Upstream) { s.databases[host] = u.connect }

// AddTargets makes every Kafka sink write to t, and every PostgreSQL sink that names the host.
func (s *Systems) AddTargets(host string, t *Targets) {
	s.Clients.Producer = t.dialProducer
	s.databases[host] = t.connect
}

func (s *Systems) connectPostgres(e env.Env, cancel *env.Cancel, to postgres.Connection) (postgres.Session, error) {
	if connect := s.databases[to.Host]; connect != nil {
		return connect(e, cancel, to)
	}
	return nil, sqlerr.Unsupported("reaching the host %q from the simulator", to.Host)
}

func refusingClients() registry.Outside {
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
