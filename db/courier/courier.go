// Package courier carries committed changes between the cluster and what lies outside the dataflow:
// from a sink's change log to its target, and from an upstream database into the tables that mirror it.
//
// Meta deals each transfer to one compute node, where a courier works at it until told to stop,
// starting afresh after any failure. A courier keeps nothing. What it has done is its transfer in
// the cluster's state, which moves in the same log entry as any rows that it writes, and the
// position that a sink's target stores with the data. Both move only from the value that the courier
// last saw, so two couriers at one transfer cannot repeat or lose a change.
package courier

import (
	"cmp"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

const (
	// batchBytes is about how much a courier commits at a time, and holds in memory.
	batchBytes = 16 << 20
	// reportInterval keeps an error whose wording varies from filling the commit log.
	reportInterval = 5 * time.Second
)

// errOutdated ends an attempt whose relation or tables have changed.
var errOutdated = sqlerr.New(sqlerr.SerializationFailure, "the transfer has changed")

// Office runs one compute node's couriers.
type Office struct {
	env       env.Env
	follower  *replica.Follower
	cluster   *client.Cluster
	store     *storage.Store
	outside   registry.Outside
	chunkRows int
	tasks     env.Group
}

// New returns an office that shares the compute node's session with meta.
func New(e env.Env, follower *replica.Follower, store *storage.Store, outside registry.Outside, chunkRows int) *Office {
	return &Office{
		env: e, follower: follower, store: store, outside: outside, chunkRows: chunkRows,
		cluster: client.New(e, follower, store, chunkRows, nil),
	}
}

// Begin returns the office's part in a session. Its couriers stop with the session.
func (o *Office) Begin(session *replica.Session) replica.Handler {
	return &shift{Office: o, Handler: o.cluster.Begin(session), session: session, couriers: map[catalog.ID]*env.Cancel{}}
}

// Wait returns once the couriers of the sessions that have ended have stopped.
func (o *Office) Wait() { o.tasks.Wait(o.env) }

// A shift is the couriers of one session.
type shift struct {
	*Office
	replica.Handler
	session  *replica.Session
	couriers map[catalog.ID]*env.Cancel
}

func (s *shift) Handle(message protocol.FromMeta) {
	if message.Transfers == nil {
		s.Handler.Handle(message)
		return
	}
	for _, id := range slices.Sorted(maps.Keys(s.couriers)) {
		if !slices.Contains(message.Transfers.IDs, id) {
			s.couriers[id].Fire(rpc.ErrClosed)
			delete(s.couriers, id)
		}
	}
	for _, id := range message.Transfers.IDs {
		if s.couriers[id] == nil {
			c := &courier{Office: s.Office, id: id, stop: s.session.Closed.Child()}
			s.couriers[id] = c.stop
			s.tasks.Go(s.env, "courier", c.live)
		}
	}
}

type courier struct {
	*Office
	id   catalog.ID
	stop *env.Cancel
	// failures counts the attempts since the transfer last moved.
	failures   int
	reportedAt time.Duration

	// transfer is as this attempt last saw or made it.
	transfer state.Transfer
	// These are as of catalog version known. The source is the relation itself, unless that is a
	// mirror. The connector is the source's, with its secrets revealed.
	relation, source *catalog.Relation
	connector        *catalog.Connector
	known            uint64
}

func (c *courier) live() {
	for c.stop.Err() == nil {
		err := c.attempt()
		if err == nil {
			_ = env.Await(c.env, c.stop, c.stop) // the work is done, and meta is about to say so
			return
		}
		if errors.Is(err, errOutdated) {
			c.failures = min(c.failures, 2)
		}
		if c.stop.Err() == nil && !sqlerr.Is(err, sqlerr.SerializationFailure) && !sqlerr.Is(err, sqlerr.StatementCompletionUnknown) {
			c.env.Probe("courier.failed")
			_ = c.report(err) // the next attempt meets the same trouble, and reports again
		}
		_ = env.Pause(c.env, c.stop, env.Backoff(c.env, c.failures)) // the loop checks for a stop
		c.failures++
	}
}

func (c *courier) attempt() (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			c.env.Log().Error("a courier broke an invariant", "relation", c.id, "panic", fault, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", fault)
		}
	}()
	snapshot, err := snapshot.Take(c.stop, c.cluster)
	if err != nil {
		return err
	}
	current := snapshot.State()
	snapshot.Release()
	transfer := current.Transfer(c.id)
	if transfer == nil {
		return nil
	}
	c.transfer = *transfer
	if transfer.Remains != nil {
		return c.cleanUp()
	}
	c.connector, err = c.reveal(current.Catalog)
	if err != nil {
		return err
	}
	switch {
	case c.relation.Delivery != nil:
		return c.deliver()
	case c.relation.Mirror != nil:
		return c.load()
	default:
		return c.replicate()
	}
}

// reveal moves on to a catalog that has the relation, and returns the connector that it uses.
func (c *courier) reveal(current *catalog.Catalog) (*catalog.Connector, error) {
	c.relation, c.known = current.Relation(c.id), current.Version
	c.source = c.relation
	if c.relation.Mirror != nil {
		c.source = current.Relation(c.relation.Mirror.Source)
	}
	return c.outside.Reveal(current, c.source.Connector)
}

// check ends the attempt if, in a newer state, the transfer or its options are no longer what it began with.
func (c *courier) check(current *state.State) error {
	if err := c.stop.Err(); err != nil {
		return err
	}
	if t := current.Transfer(c.id); t == nil || t.Version != c.transfer.Version {
		return protocol.ErrSuperseded
	}
	if current.Catalog.Version == c.known {
		return nil
	}
	connector, err := c.reveal(current.Catalog)
	if err == nil && !maps.Equal(connector.Options, c.connector.Options) {
		return errOutdated
	}
	return err
}

// advance commits the transfer's next state with what has been carried.
func (c *courier) advance(carried client.Carried, next state.Transfer) error {
	carried.Transfers = append(carried.Transfers, next)
	if err := c.cluster.Advance(c.stop, carried); err != nil {
		return err
	}
	if next.Position > c.transfer.Position {
		c.failures = 0
	}
	c.transfer = next
	c.transfer.Version++
	return nil
}

// report records why the transfer is not moving.
func (c *courier) report(cause error) error {
	failure, _ := errors.AsType[*sqlerr.Error](cause)
	failure = cmp.Or(failure, sqlerr.New(sqlerr.IOError, "%v", cause))
	if c.connector != nil {
		failure = sqlerr.From(registry.Conceal(c.connector, failure))
	}
	if known := c.transfer.Failure; known != nil && (*known == *failure || known.Code == failure.Code && c.env.Monotonic() < c.reportedAt+reportInterval) {
		return nil
	}
	next := c.transfer
	next.Failure, c.reportedAt = failure, c.env.Monotonic()
	return c.advance(client.Carried{}, next)
}

// limit returns how many bytes make a batch.
func (c *courier) limit() int64 {
	if c.env.Fault("courier.tiny_batches") {
		return 100
	}
	return batchBytes
}
