// Package frontend runs SQL sessions: it plans statements, reads snapshots, and hands writes and
// catalog changes to meta. It keeps nothing durable, and knows nothing of the wire protocol.
//
// A Frontend is safe for concurrent use. A Session belongs to one task. An error from a session,
// a panic included, fails its transaction and leaves the session usable.
package frontend

import (
	"cmp"
	"io"
	"time"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Options configures a Frontend.
type Options struct {
	// Version is the product's, for version().
	Version string
	// ChunkRows is the most rows in a chunk that the frontend builds; 0 is types.ChunkRows.
	ChunkRows int
	// QueryMemoryBytes bounds what one query's operators hold, and all spill to stay within it together; 0 is 1 GiB.
	QueryMemoryBytes int64
	// RootPassword, if set, takes the place of root's own.
	RootPassword *catalog.Verifier
	Outside      registry.Outside
}

// Frontend is what the sessions of one node share.
type Frontend struct {
	env     env.Env
	cluster *client.Cluster
	options Options
	started time.Time
	// ddl is held while a catalog change is planned and sent, and never during a backfill.
	ddl         env.Mutex
	turns       turns
	queryMemory batch.Pool
	roster      roster
	decoySecret [2]uint64
}

// New returns a frontend of a cluster.
func New(e env.Env, cluster *client.Cluster, o Options) *Frontend {
	o.ChunkRows, o.QueryMemoryBytes = cmp.Or(o.ChunkRows, types.ChunkRows), cmp.Or(o.QueryMemoryBytes, 1<<30)
	f := &Frontend{env: e, cluster: cluster, options: o, started: e.Now(), decoySecret: [2]uint64{e.Random(), e.Random()}}
	f.queryMemory.SizeBytes = o.QueryMemoryBytes
	cluster.ShareSessions(&f.roster)
	return f
}

// Client is the connection that a session answers. An error from it ends the statement.
type Client interface {
	Notice(severity string, notice *sqlerr.Error)
	// Describe announces the columns of the rows that follow.
	Describe(columns []types.Field, formats Formats)
	Rows(columns []types.Field, formats Formats, zone *time.Location, chunk *types.Chunk) error
	// CopyIn asks for the data of COPY FROM STDIN.
	CopyIn(cancel *env.Cancel, columns int, binary bool) io.Reader
	BeginCopyOut(columns int, binary bool)
	CopyOut(row []byte) error
	EndCopyOut()
	// Flush sends what has been gathered, before a statement waits for more rows.
	Flush()
}

// Formats says which values are binary: none if it is empty, and all alike if it has one entry.
type Formats []bool

// At reports whether value i is binary.
func (f Formats) At(i int) bool { return len(f) > 0 && f[min(i, len(f)-1)] }

// Parameter is a setting's name and value.
type Parameter struct{ Name, Value string }

// Startup is what a client asks for when it connects.
type Startup struct {
	User, Database string
	// Remote clients are on another machine, and always need a password.
	Remote bool
	// Prove asks the client to show that it knows a password.
	Prove func(*catalog.Verifier) (bool, error)
	// Settings are applied in order, and are what RESET returns to.
	Settings  []Parameter
	ProcessID uint32
	// Interrupt, which any task may call, cancels the running statement or ends the connection.
	Interrupt func(terminate bool)
}
