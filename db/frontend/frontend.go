// Package frontend runs SQL sessions. It keeps a session's prepared statements, portals, settings
// and transaction, and hands each statement to the package that runs it. It keeps nothing durable,
// and knows nothing of the wire protocol.
//
//	scope     what a statement runs in; resolve finds its names, and txn holds its transaction's data
//	query     SELECT, and the reading half of DML
//	dml       INSERT, UPDATE, DELETE and the commit; rowlock takes a statement's row locks
//	advisory  pg_advisory_lock and its kin
//	ddl       a statement's change to the catalog, which this package commits
//	feed      TAIL and subscription cursors
//	show      SHOW and DESCRIBE; system has the system relations
//	result    the rows on their way to the client
//	webhook   writes that come by HTTP and not from a session
//
// A Frontend is safe for concurrent use. A Session belongs to one task. An error from a session,
// a panic included, fails its transaction and leaves the session usable.
package frontend

import (
	"cmp"
	"io"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/recent"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/webhook"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxPieceBytes is the size beyond which sorting on disk is no slower than hashing in memory.
const maxPieceBytes = 64 << 20

// Options configures a Frontend.
type Options struct {
	// Version is the product's, for version().
	Version string
	// ChunkRows is the most rows in a chunk that the frontend builds; 0 is types.ChunkRows.
	ChunkRows int
	// Memory is the process's budget. With none, the frontend has one of the default size to itself.
	Memory *memory.Budget
	// PieceBytes is the size at which a transaction's rows spill; 0 is an eighth of the budget's share for writes.
	PieceBytes int
	// RootPassword, if set, takes the place of root's own.
	RootPassword *catalog.Verifier
	External     registry.ExternalClients
}

// Frontend is what the sessions of one node share.
type Frontend struct {
	env     env.Env
	cluster *client.Cluster
	options scope.Options
	started time.Time

	authenticator authenticator
	// ddlLock is held while a catalog change is planned and sent, and never during a backfill.
	ddlLock env.Mutex
	recent  recent.Cache
	memory  *memory.Budget
	roster  roster
}

// New returns a frontend of a cluster.
func New(e env.Env, cluster *client.Cluster, o Options) *Frontend {
	f := &Frontend{
		env:     e,
		cluster: cluster,
		options: scope.Options{
			Version:           o.Version,
			ChunkRows:         cmp.Or(o.ChunkRows, types.ChunkRows),
			RootPasswordFixed: o.RootPassword != nil,
			External:          o.External,
		},
		started: e.Now(),
		memory:  cmp.Or(o.Memory, memory.NewBudget(memory.DefaultBytes)),
		authenticator: authenticator{
			env:          e,
			rootPassword: o.RootPassword,
			decoySecret:  [2]uint64{e.Random(), e.Random()},
		},
	}
	f.options.PieceBytes = cmp.Or(o.PieceBytes, int(min(f.memory.Writes.ShareBytes()/8, maxPieceBytes)))
	cluster.ShareSessions(&f.roster)
	return f
}

// Memory returns the budget of the process.
func (f *Frontend) Memory() *memory.Budget { return f.memory }

// Webhooks returns a receiver of the requests that are posted to webhook tables.
func (f *Frontend) Webhooks() *webhook.Receiver {
	return &webhook.Receiver{Env: f.env, Cluster: f.cluster, Keys: f.options.External.Keys, ChunkRows: f.options.ChunkRows}
}

// Client is the connection that a session answers. An error from it ends the statement.
type Client interface {
	Notice(severity string, notice *sqlerr.Error)
	// Describe announces the columns of the rows that follow.
	Describe(columns []types.Field, formats result.Formats)
	Rows(columns []types.Field, formats result.Formats, zone *time.Location, chunk *types.Chunk) error
	// CopyIn asks for the data of COPY FROM STDIN.
	CopyIn(cancel *env.Cancel, columns int, binary bool) io.Reader
	BeginCopyOut(columns int, binary bool)
	CopyOut(row []byte) error
	EndCopyOut()
	// Flush sends what has been gathered, before a statement waits for more rows.
	Flush()
}

// Parameter is a setting's name and value.
type Parameter struct{ Name, Value string }

// Startup is what a client asks for when it connects.
type Startup struct {
	User, Database string
	// Remote clients are on another machine, and always need a password.
	Remote bool
	// IsOtherAccount, unless nil, reports whether a local client runs under another account than the server's or root.
	IsOtherAccount func() bool
	// Prove asks the client to show that it knows a password.
	Prove func(*catalog.Verifier) (bool, error)
	// Settings are applied in order, and are what RESET returns to.
	Settings  []Parameter
	ProcessID uint32
	// Interrupt, which any task may call, cancels the running statement or ends the connection.
	Interrupt func(terminate bool)
}
