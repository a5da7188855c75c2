package transfer

import (
	"errors"
	"maps"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

const (
	// batchBytes is about how much an attempt commits at a time, and holds in memory.
	batchBytes = 16 << 20
	// reportInterval keeps an error whose wording varies from filling the commit log.
	reportInterval = 5 * time.Second
)

// ErrOutdated ends an attempt whose relation or tables have changed. It is not reported to the user.
var ErrOutdated = sqlerr.New(sqlerr.SerializationFailure, "the transfer has changed")

// Attempt is one try at a transfer, from its committed progress to the next failure. It belongs to one task.
type Attempt struct {
	Env env.Env
	// Stop fires once the transfer is no longer assigned to this node.
	Stop      *env.Cancel
	Replica   *replica.Replica
	Cluster   *client.Cluster
	Store     *storage.Store
	ChunkRows int

	external registry.ExternalClients
	worker   *worker
	// progress is as this attempt last read or committed it.
	progress state.ConnectorProgress
	// catalog is the newest that the attempt has seen. For a dropped source, it is the excerpt kept for the cleanup.
	catalog  *catalog.Catalog
	relation *catalog.Relation
	// resolved is the connector of Source, with the values of its secrets, as it was when the attempt began.
	resolved *catalog.Connector
}

// begin reads the transfer's progress, as the leader has it now. If there is none, the attempt has not begun.
func (a *Attempt) begin() error {
	latest, err := snapshot.Take(a.Stop, a.Cluster)
	if err != nil {
		return err
	}
	current := latest.State()
	latest.Release()
	progress := current.ProgressOf(a.worker.id)
	if progress == nil {
		return nil
	}
	a.progress = *progress
	if progress.Cleanup != nil {
		// A cleanup gives up in the end, even if the key for its secrets is lost. So OpenUpstream resolves those.
		a.adopt(progress.Cleanup.Catalog)
		return nil
	}
	a.adopt(current.Catalog)
	a.resolved, err = a.resolveSecrets()
	return err
}

func (a *Attempt) begun() bool { return a.relation != nil }

func (a *Attempt) adopt(c *catalog.Catalog) {
	a.catalog = c
	a.relation = c.Relation(a.worker.id)
	invariant.Check(a.relation != nil, "transfer: there is progress for a relation that the catalog lacks")
}

func (a *Attempt) resolveSecrets() (*catalog.Connector, error) {
	return a.external.ResolveSecrets(a.catalog, a.Source().Connector)
}

// Progress returns the transfer's progress as this attempt last read or committed it.
func (a *Attempt) Progress() state.ConnectorProgress { return a.progress }

// Relation returns the sink, the CDC source or the mirror, as of the last Check.
func (a *Attempt) Relation() *catalog.Relation { return a.relation }

// Source returns the relation that has the connector: a mirror's CDC source, or else Relation itself.
func (a *Attempt) Source() *catalog.Relation {
	if mirror := a.relation.Mirror; mirror != nil {
		return a.catalog.Relation(mirror.Source)
	}
	return a.relation
}

// Retries counts the attempts that have failed since the transfer last moved.
func (a *Attempt) Retries() int { return a.worker.retries }

// Metered reports whether each commit costs money, as on an object store.
func (a *Attempt) Metered() bool { return a.worker.manager.options.Metered }

// BatchBytes returns about how much to commit at a time.
func (a *Attempt) BatchBytes() int64 {
	if a.Env.Fault("transfer.tiny_batches") {
		return 100
	}
	if a.relation.Delivery == nil {
		return min(batchBytes, a.worker.manager.options.CDCBatchBytes)
	}
	return batchBytes
}

// OpenTarget connects to a sink's external target.
func (a *Attempt) OpenTarget() (connector.Target, error) {
	return a.external.OpenSink(a.Env, a.Stop, a.relation, a.resolved)
}

// OpenUpstream connects to the database of a CDC source or a mirror.
func (a *Attempt) OpenUpstream() (connector.Upstream, error) {
	if a.resolved == nil {
		resolved, err := a.resolveSecrets()
		if err != nil {
			return nil, err
		}
		a.resolved = resolved
	}
	return a.external.OpenUpstream(a.Env, a.Stop, a.Source(), a.resolved)
}

// Check fails if the attempt should end in view of a newer state: it has been stopped, another has
// moved the transfer, or the connector's options or secrets have changed.
func (a *Attempt) Check(current *state.State) error {
	if err := a.Stop.Err(); err != nil {
		return err
	}
	if progress := current.ProgressOf(a.progress.ID); progress == nil || progress.Version != a.progress.Version {
		return protocol.ErrSuperseded
	}
	if current.Catalog.Version == a.catalog.Version {
		return nil
	}
	a.adopt(current.Catalog)
	resolved, err := a.resolveSecrets()
	if err == nil && !maps.Equal(resolved.Options, a.resolved.Options) {
		return ErrOutdated
	}
	return err
}

// Commit makes the transfer's next progress durable together with a batch, all or nothing. Next must
// be derived from Progress. It fails with protocol.ErrSuperseded if another attempt has committed since.
func (a *Attempt) Commit(batch client.PendingBatch, next state.ConnectorProgress) error {
	invariant.Check(next.ID == a.progress.ID && next.Version == a.progress.Version, "transfer: the next progress is not derived from the last")
	startsOver := next.Position == 0 && a.relation.IsCDCSource()
	invariant.Check(next.Position >= a.progress.Position || startsOver, "transfer: the position went back")
	batch.Progress = append(batch.Progress, next)
	if err := a.Cluster.Advance(a.Stop, batch); err != nil {
		return err
	}
	resumesLater := next.Snapshot != nil && next.Snapshot.After != nil && next.Rows > a.progress.Rows
	if next.Position > a.progress.Position || resumesLater {
		a.worker.retries = 0
	}
	a.progress = next
	a.progress.Version++
	return nil
}

// Report records in the progress why the transfer is not moving, without the connector's secrets.
// It writes nothing if that failure is already there.
func (a *Attempt) Report(cause error) error {
	failure, ok := errors.AsType[*sqlerr.Error](cause)
	if !ok {
		failure = sqlerr.New(sqlerr.IOError, "%v", cause)
	}
	if a.resolved != nil {
		failure = sqlerr.From(registry.RedactSecrets(a.resolved, failure))
	}
	if known := a.progress.Failure; known != nil {
		recent := a.Env.Monotonic() < a.worker.reportedAt+reportInterval
		if *known == *failure || known.Code == failure.Code && recent {
			return nil
		}
	}
	a.worker.reportedAt = a.Env.Monotonic()
	next := a.progress
	next.Failure = failure
	return a.Commit(client.PendingBatch{}, next)
}
