// Package connector holds the contracts between Freshet and external systems. It reaches none itself.
//
// A connector plays one or more of three roles, each with an interface here:
//
//   - a Source holds messages that jobs read and decode;
//   - a Target takes the changes of a sink;
//   - an Upstream is a database whose tables are mirrored by change data capture (CDC).
//
// Each connector is a folder below this one that exports a Definition, and has one line in the list
// of package registry. The rest of the server asks the Definition, and knows no connector by name,
// apart from the parser's FROM PUBNUB syntax.
//
// A connector's own package runs in the simulator, so it must be deterministic. Whatever needs a
// real client library goes behind a small interface, the adapter, which the folder's live package
// implements. The function that returns the Definition takes the adapter as an argument. So the
// registry passes the live one, and the simulator or a test passes a model.
package connector

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
)

// Definition is all that the rest of Freshet knows about one connector.
type Definition struct {
	// Name is what follows connector = in a WITH list, in lower case. The catalog stores it.
	Name  string
	Reach Reach

	// Each of these is nil unless the connector plays that role.
	Source *SourceDefinition
	Sink   *SinkDefinition
	CDC    *CDCDefinition
	// Webhook says that rows are posted to the frontend, so that there is nothing to open.
	Webhook bool
}

// Reach is what a connector can touch outside the cluster.
type Reach uint8

// The reaches. The zero value is the one that is trusted least.
const (
	// Network connectors call other machines, through an adapter.
	Network Reach = iota
	// LocalFiles connectors read the server's own files, through env.Files.
	LocalFiles
	// Contained connectors touch nothing, so they are the only ones open to users who are not superusers.
	Contained
)

// Config is what a connector is opened with.
type Config struct {
	Env env.Env
	// Cancel ends the calls of whatever is opened.
	Cancel *env.Cancel
	Get    Get
	// Relation is the source, table or sink. Its connector holds the values of its secrets, and so
	// must not be stored or shown.
	Relation *catalog.Relation
	// Options is the WITH list, read against the options of the role. It may already hold an error.
	// The connector reads the values that it needs, and then checks Options.Err before it connects.
	Options *option.Values
}
