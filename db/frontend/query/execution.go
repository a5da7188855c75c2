package query

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Execution is one run of a plan. It has a snapshot whose relations have reached its epoch, and the
// transaction's writes as they were when the run began.
type Execution struct {
	Plan *Plan
	Ctx  *expr.Context
	// From is the snapshot that is read. In a transaction it may be older than the scope's.
	From *txn.Snapshot

	scope *scope.Scope
	// overlays has the writes to each table, or to the table of each index. They are from writes.
	overlays map[catalog.ID]txn.Overlay
	writes   *txn.WriteBuffer
	// results is set for a stage.
	results Results
}

// Select starts a query. One that has a snapshot of its own is planned again if a view that it waited for was
// replaced meanwhile, or an index dropped.
func Select(caller *scope.Caller, st *Statement, params []types.Datum, lone bool) (*result.Result, error) {
	for {
		r, err := selectOnce(caller, st, params, lone)
		outdated := errors.Is(err, snapshot.ErrReplaced) || errors.Is(err, snapshot.ErrIndexDropped)
		if !outdated || !lone && caller.Isolation() == txn.RepeatableRead {
			return r, err
		}
	}
}

func selectOnce(caller *scope.Caller, st *Statement, params []types.Datum, lone bool) (r *result.Result, err error) {
	err = caller.InLockingScope(lone, func(sc *scope.Scope) error {
		p, err := PlanStatement(sc, st)
		if err != nil {
			return err
		}
		if p.Bound.Stages != nil {
			return sqlerr.Unsupported("a cursor on a query that has data-modifying statements in WITH")
		}
		read, err := NewExecution(sc, p, params, lone)
		if err != nil {
			return err
		}
		rows, err := read.Run()
		if err == nil && len(p.Bound.RowLocks) > 0 {
			rows, err = read.lockResult(rows, lone)
		}
		r = &result.Result{Tag: "SELECT", Counted: true, Columns: p.Columns, Ctx: read.Ctx, Rows: rows}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := caller.Locks.AwaitAdmitted(caller.Cancel); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// NewExecution waits until the relations that a plan reads can be read at one epoch.
func NewExecution(sc *scope.Scope, p *Plan, params []types.Datum, lone bool) (*Execution, error) {
	caller := sc.Caller
	r := &Execution{scope: sc, Plan: p, Ctx: sc.Evaluation(params), From: sc.Snapshot}
	reruns := p.Bound.Write != nil || p.Bound.Stages != nil || len(p.Bound.RowLocks) > 0
	if reruns {
		if err := r.prepareToLock(); err != nil {
			return nil, err
		}
	}
	var stored []catalog.ID
	for _, relation := range p.reads {
		if !relation.IsComputed() && relation.Kind != catalog.Source {
			if err := sc.CheckCreated(relation); err != nil {
				return nil, err
			}
			stored = append(stored, relation.ID)
		}
	}
	if len(stored) == 0 {
		return r, nil
	}
	if !lone {
		if err := r.joinTransaction(stored); err != nil {
			return nil, err
		}
	}
	lastCheckpoint := lone && !reruns && caller.Settings.Get(settings.VisibilityMode) == "checkpoint"
	if !lastCheckpoint {
		r.tryRecent(stored)
	}
	if err := r.From.Await(caller.Cancel, stored, lastCheckpoint); err != nil {
		return nil, err
	}
	if !lone {
		r.noteReads(stored)
	}
	r.warnOfMirrors(stored)
	// System relations in the same query show the same moment.
	sc.System.Snapshot = r.From.Snapshot
	return r, r.checkViewErrors()
}

// tryRecent spares a statement that only looks up keys the wait for its tables' jobs.
func (r *Execution) tryRecent(stored []catalog.ID) {
	if !r.Plan.onlyLooksUp || len(stored) < len(r.Plan.reads) || r.scope.Caller.Settings.Get(settings.QueryMode) == "distributed" {
		return
	}
	if w := r.Plan.Bound.Write; w != nil {
		for _, index := range r.scope.Catalog.UniqueIndexes(w.Table.ID) {
			stored = append(slices.Clip(stored), index.ID)
		}
	}
	r.From.TryRecent(stored)
}

// joinTransaction has the execution see the transaction's writes. Under REPEATABLE READ it reads from
// the oldest of the transaction's snapshots that has the relations as they were planned.
func (r *Execution) joinTransaction(stored []catalog.ID) error {
	t := r.scope.Caller.Txn
	t.Isolation = r.scope.Caller.Isolation()
	if t.Isolation == txn.RepeatableRead && len(t.Snapshots()) == 0 {
		if err := r.scope.Pin(nil); err != nil {
			return err
		}
	}
	for _, pinned := range t.Snapshots() {
		differs := func(id catalog.ID) bool {
			// The transaction's own DDL makes no difference: any snapshot's rows can be read with it.
			then, now := pinned.Catalog().Relation(id), r.scope.Snapshot.Catalog().Relation(id)
			return now != nil && (then == nil || then.Version != now.Version || pinned.Creating(id))
		}
		if !slices.ContainsFunc(stored, differs) {
			r.From = pinned
			break
		}
	}
	r.takeOverlays(stored)
	for _, id := range stored {
		if err := r.checkOverlay(id); err != nil {
			return err
		}
	}
	return r.checkUniqueIndexesKnown()
}

// checkUniqueIndexesKnown refuses a write that reads a snapshot older than one of its table's unique indexes. The rows
// that were written in between are not in that snapshot and claimed no keys, so nothing would find a duplicate.
func (r *Execution) checkUniqueIndexesKnown() error {
	if r.From == r.scope.Snapshot {
		return nil
	}
	var indexes []*catalog.Relation
	for _, w := range r.Plan.Bound.Writes() {
		indexes = append(indexes, r.scope.Catalog.UniqueIndexes(w.Table.ID)...)
	}
	for _, index := range indexes {
		if !r.scope.Uncommitted(index) && r.From.Catalog().Relation(index.ID) == nil {
			return sqlerr.New(sqlerr.SerializationFailure,
				"could not serialize access: unique index %q was created after this transaction's snapshot", index.Name).
				WithHint("Run the transaction again.")
		}
	}
	return nil
}

// takeOverlays has the execution see what the transaction has so far written to some relations.
func (r *Execution) takeOverlays(stored []catalog.ID) {
	r.overlays = map[catalog.ID]txn.Overlay{}
	r.writes = &r.scope.Caller.Txn.Writes
	for _, id := range stored {
		table := id
		if index := r.scope.Catalog.Relation(id); index != nil && showsWrites(r.scope, index) {
			table = index.Index.Relation
		}
		if o := r.writes.Overlay(table); o != nil {
			r.overlays[id] = *o
		}
	}
}

// checkOverlay fails if another transaction's DDL has overtaken this one's writes to a table. A transaction that
// keeps its snapshot sees such DDL only once it has run some of its own, and is otherwise refused at its commit.
func (r *Execution) checkOverlay(id catalog.ID) error {
	o, written := r.overlays[id]
	if !written {
		return nil
	}
	if index := r.scope.Catalog.Relation(id).Index; index != nil {
		id = index.Relation
	}
	committed := slices.DeleteFunc(r.scope.Catalog.UniqueIndexes(id), r.scope.Uncommitted)
	if !o.Fits(r.scope.Catalog.Relation(id), committed) {
		return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: a table was altered after this transaction wrote to it")
	}
	return nil
}

// Run starts the plan. Its rows hold the snapshot until they are closed.
func (r *Execution) Run() (types.Reader, error) {
	rows, err := r.open()
	if err != nil {
		return nil, err
	}
	return r.scope.Space().Hold(r.From.Hold(rows)), nil
}

// Scan implements batch.Inputs.
func (r *Execution) Scan(n *plan.Node) (types.Reader, error) {
	if source := n.Source; source != nil {
		caller := r.scope.Caller
		return caller.Options.External.ScanSource(caller.Env, caller.Cancel, r.scope.Catalog, registry.Scan{
			Relation:    r.scope.Names.RelationByID(source.Relation),
			Columns:     source.Columns,
			Warn:        caller.Warn,
			UnbuiltView: r.Plan.unbuiltReaders[source.Relation],
		})
	}
	if r.Plan.results[n.Scan.Relation] != nil {
		return r.scanResult(n.Scan.Relation, n.Scan.Columns), nil
	}
	relation := r.scope.Names.RelationByID(n.Scan.Relation)
	if relation.IsComputed() {
		c, err := r.scope.System.Rows(relation.ID)
		if err != nil {
			return nil, err
		}
		return result.Chunks(c.Project(n.Scan.Columns)), nil
	}
	ranges, err := r.scanRanges(n.Scan)
	if err != nil || n.Scan.Ranges != nil && len(ranges) == 0 {
		return result.Chunks(), err
	}
	return r.ScanStored(relation, n.Scan.Columns, ranges), nil
}

// ScanStored reads a stored relation as the transaction sees it. Nil ranges are all of its rows.
func (r *Execution) ScanStored(relation *catalog.Relation, columns []int, ranges []rowstore.Range) types.Reader {
	o, written := r.overlays[relation.ID]
	switch {
	case !written:
		return r.From.Scan(relation, columns, ranges)
	case relation.Index == nil:
		return o.Scan(r.From, relation, columns, ranges)
	}
	table := r.scope.Catalog.Relation(relation.Index.Relation)
	return o.ScanIndex(r.From, r.writes, txn.IndexScan{Table: table, Index: relation, Columns: columns, Ranges: ranges})
}

// ranges evaluates key ranges. It leaves out those with a NULL, which match nothing.
func (r *Execution) ranges(planned []plan.KeyRange) (ranges []rowstore.Range, err error) {
	for _, keys := range planned {
		hasNull := false
		// evaluate does nothing once an expression has failed.
		evaluate := func(e *expr.Expr) *types.Datum {
			if e == nil || err != nil {
				return nil
			}
			var d types.Datum
			d, err = expr.Evaluate(r.Ctx, e)
			hasNull = hasNull || d.Null
			return &d
		}
		evaluated := rowstore.Range{
			Lower:         evaluate(keys.Lower),
			Upper:         evaluate(keys.Upper),
			LowerIncluded: keys.LowerIncluded,
			UpperIncluded: keys.UpperIncluded,
		}
		for _, e := range keys.Prefix {
			if d := evaluate(e); d != nil {
				evaluated.Prefix = append(evaluated.Prefix, *d)
			}
		}
		if !hasNull {
			ranges = append(ranges, evaluated)
		}
	}
	return ranges, err
}

// Memory implements batch.Inputs.
func (r *Execution) Memory() (int64, *memory.Pool) {
	return r.scope.Caller.Memory.Queries.MaxBytes(), r.scope.Caller.Memory.Queries
}

// Env implements batch.Inputs.
func (r *Execution) Env() env.Env { return r.scope.Caller.Env }

// NewKeyLookup returns an execution with no query, for a write to look up rows of its table by ScanStored.
func NewKeyLookup(sc *scope.Scope, w *bind.Write) (*Execution, error) {
	p := &Plan{Bound: &bind.Bound{Write: w}, reads: []*catalog.Relation{w.Table}, onlyLooksUp: true}
	return NewExecution(sc, p, nil, false)
}
