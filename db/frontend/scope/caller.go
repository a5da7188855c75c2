package scope

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/recent"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/advisory"
	"github.com/freshet-db/freshet/db/frontend/sequence"
	"github.com/freshet-db/freshet/db/frontend/system"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Options is the part of a frontend's configuration that statements depend on.
type Options struct {
	// Version is the product's.
	Version string
	// ChunkRows is the most rows in a chunk that a statement builds.
	ChunkRows int
	// PieceBytes is how much of a list or a map of a transaction stays in memory.
	PieceBytes int
	// RootPasswordFixed says that root's password comes from the server's configuration.
	RootPasswordFixed bool
	External          registry.ExternalClients
}

// MaxListedKeys returns how many keys of one table a transaction may lock singly. Their hashes make about a piece.
func (o *Options) MaxListedKeys() int { return min(max(o.PieceBytes/8, 32), 1<<20) }

// Client is what any statement may ask of its connection.
type Client interface {
	Notice(severity string, notice *sqlerr.Error)
	// Flush sends what has been gathered, before a statement waits for more rows.
	Flush()
}

// Caller is a session as its statements see it.
type Caller struct {
	Env     env.Env
	Cluster *client.Cluster
	Options *Options
	// Memory is shared by everything in the process.
	Memory *memory.Budget
	// Recent is too.
	Recent *recent.Cache
	Client Client
	// System answers what system relations and functions ask about the session.
	System system.Session
	// Sequences is what the session remembers about sequences.
	Sequences sequence.Session
	// Locks are those that the session holds, and Advisory takes and releases the advisory ones among them.
	Locks    *client.Locks
	Advisory *advisory.Locks

	// The session changes the rest as it goes. What outlives a statement, such as a cursor, must
	// read them again each time.

	// Cancel is the token of the call in progress.
	Cancel *env.Cancel
	// Settings are those in force.
	Settings *Settings
	// TemporarySchema is 0 until the session first creates a temporary relation.
	TemporarySchema catalog.ID
	// Txn is nil between transactions.
	Txn *txn.Transaction
}

// Flush waits until earlier writes to some tables, or with nil to any in the database, show in what depends on them.
// It insists only on the relations of the current user and its roles, even if that is a superuser.
func (caller *Caller) Flush(tables []catalog.ID) error {
	user := caller.Settings.Who.Current()
	own := func(c *catalog.Catalog, relation catalog.ID) bool {
		owner := c.AccessTo(relation).Owner
		return owner == user || access.IsMember(c, user, owner)
	}
	return caller.Cluster.Flush(caller.Cancel, client.Flush{Database: caller.Settings.Database, Tables: tables, Own: own})
}

// InScope runs work on the transaction's newest snapshot or, while it has none, on a new one.
// Under READ COMMITTED it never has one.
func (caller *Caller) InScope(work func(*Scope) error) error {
	pinned := caller.Txn.Snapshots()
	if len(pinned) == 0 {
		return caller.InLatestScope(work)
	}
	from := pinned[len(pinned)-1]
	if caller.Settings.Who == (Identity{Login: catalog.RootID, Session: catalog.RootID}) {
		return caller.inScopeOf(from, from.Catalog(), work)
	}
	// A REVOKE reaches transactions that are already open.
	latest, err := LatestCatalog(caller.Cluster, caller.Cancel)
	if err != nil {
		return err
	}
	return caller.inScopeOf(from, latest, work)
}

// InLatestScope runs work on a new snapshot, which has everything acknowledged so far.
func (caller *Caller) InLatestScope(work func(*Scope) error) error {
	if err := caller.Locks.AwaitAdmitted(caller.Cancel); err != nil {
		return err
	}
	latest, err := snapshot.Take(caller.Cancel, caller.Cluster)
	if err != nil {
		return err
	}
	return caller.inScopeOf(&txn.Snapshot{Snapshot: latest}, latest.Catalog(), work)
}

// inRecentScope is InScope for a statement that may read tables ahead of their jobs, and ahead of the log.
// Work is run a second time if it turns out to read what cannot be read so.
func (caller *Caller) inRecentScope(work func(*Scope) error) error {
	if len(caller.Txn.Snapshots()) > 0 || !caller.Txn.Draft.Empty() {
		return caller.InScope(work)
	}
	latest, err := snapshot.Take(caller.Cancel, caller.Cluster)
	if err != nil {
		return err
	}
	latest.AllowRecent(caller.Recent, caller.Locks.Admitted())
	err = caller.inScopeOf(&txn.Snapshot{Snapshot: latest}, latest.Catalog(), work)
	if errors.Is(err, snapshot.ErrNeedsEpoch) {
		return caller.InLatestScope(work)
	}
	return err
}

func (caller *Caller) inScopeOf(from *txn.Snapshot, rights *catalog.Catalog, work func(*Scope) error) error {
	from.Retain()
	defer from.Release()
	sc, err := New(caller, from, rights)
	if err != nil {
		return err
	}
	return work(sc)
}

// LatestCatalog returns a catalog that has every change acknowledged so far.
func LatestCatalog(cluster *client.Cluster, cancel *env.Cancel) (*catalog.Catalog, error) {
	latest, err := snapshot.Take(cancel, cluster)
	if err != nil {
		return nil, err
	}
	defer latest.Release()
	return latest.Catalog(), nil
}

// CheckWritable refuses a command in a read-only transaction.
func (caller *Caller) CheckWritable(command string) error {
	if caller.Settings.Is(settings.TransactionIsReadOnly) {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}

// AskSequence implements sequence.Host.
func (caller *Caller) AskSequence(request protocol.SequenceRequest) (*protocol.SequenceReply, error) {
	return caller.Cluster.Sequence(caller.Cancel, request)
}

// AskSequenceInTurn implements sequence.Host.
func (caller *Caller) AskSequenceInTurn(request protocol.SequenceRequest) (*protocol.SequenceReply, error) {
	request.Owner = caller.Locks.Owner()
	for {
		reply, err := caller.AskSequence(request)
		if !errors.Is(err, client.ErrLockedOut) {
			return reply, err
		}
		wanted := []protocol.Wanted{protocol.WantTable(request.Sequence, protocol.RowExclusive)}
		if _, err := caller.Lock(protocol.Lock{Mark: caller.Locks.Mark(), Wanted: wanted, Settle: true}); err != nil {
			return nil, err
		}
	}
}

// Decode reads a value that the client sent. Nil is NULL.
func (caller *Caller) Decode(t types.Type, data []byte, binary bool) (types.Datum, error) {
	switch {
	case data == nil:
		return types.Null, nil
	case binary:
		return types.ParseBinary(t, data)
	}
	return types.ParseText(t, data, caller.Settings.Zone)
}

// Notice sends the client a notice.
func (caller *Caller) Notice(format string, args ...any) {
	caller.Notify("NOTICE", "notice", sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

// Warn sends the client a warning.
func (caller *Caller) Warn(warning *sqlerr.Error) { caller.Notify("WARNING", "warning", warning) }

// Notify sends the client a message, unless client_min_messages is above its level.
func (caller *Caller) Notify(severity, level string, message *sqlerr.Error) {
	least := caller.Settings.Get(settings.ClientMinMessages)
	if slices.Index(settings.MessageLevels, level) >= slices.Index(settings.MessageLevels, least) {
		caller.Client.Notice(severity, message)
	}
}
