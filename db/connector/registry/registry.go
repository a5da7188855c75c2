// Package registry lists the connectors. It checks what a statement declares against their
// definitions, resolves their secrets, and opens them. An option works or is refused.
//
// It is the only package that imports a particular connector, apart from the simulator and tests.
package registry

import (
	"strings"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/blackhole"
	"github.com/freshet-db/freshet/db/connector/datagen"
	"github.com/freshet-db/freshet/db/connector/files"
	fileslive "github.com/freshet-db/freshet/db/connector/files/live"
	"github.com/freshet-db/freshet/db/connector/kafka"
	kafkalive "github.com/freshet-db/freshet/db/connector/kafka/live"
	"github.com/freshet-db/freshet/db/connector/postgres"
	postgreslive "github.com/freshet-db/freshet/db/connector/postgres/live"
	"github.com/freshet-db/freshet/db/connector/pubnub"
	pubnublive "github.com/freshet-db/freshet/db/connector/pubnub/live"
	"github.com/freshet-db/freshet/db/connector/table"
)

// definitions has a line for each connector, with its live adapters. Hints name them in this order.
var definitions = []connector.Definition{
	datagen.Definition(),
	kafka.Definition(kafkalive.DialConsumer, kafkalive.DialProducer),
	files.DirectoryDefinition(),
	pubnub.Definition(pubnublive.DefaultOrigin),
	files.S3Definition(fileslive.OpenBucket),
	postgres.CDCDefinition(postgreslive.Connect),
	postgres.SinkDefinition(postgreslive.Connect),
	postgres.JDBCDefinition(postgreslive.Connect),
	blackhole.Definition(),
	table.Definition(),
	// The frontend serves webhooks, so this one has no code here.
	{Name: "webhook", Reach: connector.Contained, Webhook: true},
	// This one plays no role. Any user who names it is told that it is unsupported, not that it is forbidden.
	{Name: "nexmark", Reach: connector.Contained},
}

// Lookup returns the connector with a name, in any letter case. For an unknown name it returns the
// zero Definition, which plays no role and is not Contained.
//
// Use it to ask about a connector. Open one only through ExternalClients.
func Lookup(name string) connector.Definition {
	d, _ := find(definitions, strings.ToLower(name))
	return d
}

func find(list []connector.Definition, name string) (connector.Definition, bool) {
	for _, d := range list {
		if d.Name == name {
			return d, true
		}
	}
	return connector.Definition{}, false
}

func namesOf(chosen func(connector.Definition) bool) (names []string) {
	for _, d := range definitions {
		if chosen(d) {
			names = append(names, d.Name)
		}
	}
	return names
}

// CDCNames lists the connectors of CDC sources.
func CDCNames() []string {
	return namesOf(func(d connector.Definition) bool { return d.CDC != nil })
}

// IntoTableName returns the connector that CREATE SINK ... INTO implies.
func IntoTableName() string {
	return namesOf(func(d connector.Definition) bool { return d.Sink != nil && d.Sink.IntoTable })[0]
}

// WebhookName returns the connector of a table that takes rows over HTTP.
func WebhookName() string {
	return namesOf(func(d connector.Definition) bool { return d.Webhook })[0]
}

// FixedOptions lists the options that ALTER cannot change, because stored offsets or positions refer
// to them. An option that is fixed for one connector is fixed for all.
func FixedOptions() (names []string) {
	for _, d := range definitions {
		if d.Source != nil {
			names = append(names, d.Source.FixedOptions...)
		}
		if d.CDC != nil {
			names = append(names, d.CDC.FixedOptions...)
		}
	}
	return names
}
