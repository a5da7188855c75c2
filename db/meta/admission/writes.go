package admission

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sqlerr"
)

type waitingWrite struct {
	from    *term.Session
	request *protocol.Request
}

// tryWrite admits or refuses a write. It returns false if the write must go on waiting.
func (g *Gate) tryWrite(w waitingWrite) (answered bool) {
	write := w.request.Write
	addsRows := slices.ContainsFunc(write.Writes, func(w state.TableWrite) bool { return !w.Truncates })
	if (addsRows || stagesRows(write.Advance)) && !g.hasRoomFor(write.Writes) {
		g.reply(w.from, protocol.Reply{ID: w.request.ID, Error: protocol.ErrStoreFull})
		return true
	}
	if slices.ContainsFunc(write.Writes, g.backlogFull) {
		g.env.Probe("meta.backlog_full")
		g.Await(g.host.Head().Open) // the table can apply only the epochs that have been cut
		return false
	}
	if g.lockedOut(w.from, write) {
		g.env.Probe("meta.locked_out")
		w.from.Reply(protocol.Reply{ID: w.request.ID, Busy: &protocol.Busy{}})
		return true
	}
	if !canTruncate(g.host.Head(), write.Writes) {
		g.reply(w.from, protocol.Reply{ID: w.request.ID, Stale: true})
		return true
	}
	met := watermarksOf(g.host.Head(), write.Writes)
	refusal := g.write(write)
	g.reply(w.from, protocol.Reply{ID: w.request.ID, Error: refusal, Watermarks: met})
	if refusal == nil && write.Owner != 0 {
		g.handOver(w.from, write)
	}
	return true
}

func stagesRows(advance *state.Advance) bool {
	return advance != nil && slices.ContainsFunc(advance.Stages, func(s state.Stage) bool { return len(s.SSTs) > 0 })
}

// watermarksOf returns the watermarks that some writes would meet.
func watermarksOf(head *state.State, writes []state.TableWrite) (met []protocol.TableWatermark) {
	for _, w := range writes {
		if table := head.Catalog.Relation(w.Table); table != nil && table.Watermark != nil {
			met = append(met, protocol.TableWatermark{Table: w.Table, Value: head.TableWatermark(table)})
		}
	}
	return met
}

func (g *Gate) backlogFull(write state.TableWrite) bool {
	job := g.host.Head().Job(write.Table)
	return job != nil && job.WriteBytes >= g.limits.BacklogBytes
}

// write proposes a transaction, or returns why it cannot commit.
func (g *Gate) write(write *protocol.Write) *sqlerr.Error {
	if err := g.check(g.host.Head(), write); err != nil {
		return err
	}
	if write.Advance != nil {
		g.advance(write.Advance)
		if len(write.Writes) == 0 {
			return nil
		}
	}
	g.propose(write)
	return nil
}

// propose adds the rows of a transaction that has been checked to the open epoch.
func (g *Gate) propose(write *protocol.Write) {
	g.host.Propose(state.Op{Transaction: &state.Transaction{Epoch: g.epochs.open(), Writes: write.Writes}})
	admitted := protocol.Admitted{At: g.host.Head().Position(), Writes: write.Writes}
	g.recentKeys.remember(admitted, write.Keys)
	g.undurable.add(admitted)
	if slices.ContainsFunc(write.Writes, truncates) {
		g.env.Probe("meta.truncated")
		g.Cut()                 // no state then has the empty trees without their epoch
		g.host.CatalogChanged() // the runs have the old rows in their caches
	}
}

func truncates(write state.TableWrite) bool { return write.Truncates }

// canTruncate reports whether the truncations among some writes are possible without a step.
func canTruncate(head *state.State, writes []state.TableWrite) bool {
	return !slices.ContainsFunc(writes, func(w state.TableWrite) bool {
		return w.Truncates && head.Job(w.Table) != nil && !head.CanTruncate(w.Table)
	})
}

// check refuses a transaction if something that it was based on has changed.
func (g *Gate) check(head *state.State, write *protocol.Write) *sqlerr.Error {
	if write.Advance != nil && isSuperseded(head, write.Advance) {
		g.env.Probe("meta.transfer_fenced")
		return protocol.ErrSuperseded
	}
	for _, w := range write.Writes {
		table := head.Catalog.Relation(w.Table)
		if table == nil || table.Version != w.Version || overlooksUniqueIndex(head, write, w.Table) {
			return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: a table was altered or dropped meanwhile")
		}
	}
	for _, keys := range write.Keys {
		relation := head.Catalog.Relation(keys.Table)
		if keys.Guarded && relation != nil && g.recentKeys.writtenAfter(write.ReadAt, keys) {
			return g.conflictIn(relation)
		}
	}
	for _, guard := range write.Guards {
		if relation := head.Catalog.Relation(guard.Table); relation != nil && g.recentKeys.breaks(guard) {
			return g.conflictIn(relation)
		}
	}
	return nil
}

func (g *Gate) conflictIn(relation *catalog.Relation) *sqlerr.Error {
	g.env.Probe("meta.write_conflict")
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
		WithDetail("Another transaction wrote the same row of %q first.", relation.Name).
		WithHint("Run the transaction again.")
}

// overlooksUniqueIndex reports whether a write was checked before one of its table's unique indexes existed.
func overlooksUniqueIndex(head *state.State, write *protocol.Write, table catalog.ID) bool {
	return slices.ContainsFunc(head.Catalog.UniqueIndexes(table), func(index *catalog.Relation) bool {
		return !slices.ContainsFunc(write.Keys, func(keys protocol.Keys) bool { return keys.Table == index.ID })
	})
}

// isSuperseded reports whether a connector's progress has changed since the sender of an advance saw it.
func isSuperseded(head *state.State, advance *state.Advance) bool {
	for _, t := range advance.Transfers {
		if current := head.ProgressOf(t.ID); current == nil || current.Version != t.Version {
			return true
		}
	}
	return false
}

// advance proposes connectors' progress, and records those that have begun to fail.
func (g *Gate) advance(advance *state.Advance) {
	head := g.host.Head()
	for _, t := range advance.Transfers {
		if t.Failure != nil && head.ProgressOf(t.ID).Failure == nil && t.Cleanup == nil {
			name := head.Catalog.Relation(t.ID).Name
			g.host.Record(protocol.JobFailed, t.ID, "%q is not moving, and will try again: %s", name, t.Failure.Message)
		}
	}
	g.host.Propose(state.Op{Advance: advance})
}

// WriteForJob proposes what a job's step has written to tables, as one transaction. Called right
// after the step's commit is proposed, it joins the same log entry. It is never refused.
func (g *Gate) WriteForJob(writes []protocol.Write) {
	head := g.host.Head()
	var all protocol.Write
	for _, write := range writes {
		all.Writes = append(all.Writes, write.Writes...)
		all.Keys = append(all.Keys, write.Keys...)
	}
	all.Writes = slices.DeleteFunc(all.Writes, func(w state.TableWrite) bool { return head.Job(w.Table) == nil })
	if len(all.Writes) > 0 {
		g.propose(&all)
	}
}
