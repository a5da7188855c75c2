package query

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/types"
)

// This file finds a table's rows by the values of some columns, for the sake of a constraint.

// NewReferenceLookup returns an execution with no query, which reads both tables of a foreign key as the
// transaction sees them. It may be the basis of a write to the child.
func NewReferenceLookup(sc *scope.Scope, ref catalog.Reference) (*Execution, error) {
	p := &Plan{Bound: &bind.Bound{Write: &bind.Write{Table: ref.From}}, reads: []*catalog.Relation{ref.From, ref.To}, onlyLooksUp: true}
	r, err := NewExecution(sc, p, nil, false)
	if err != nil || r.From == sc.Snapshot {
		return r, err
	}
	then := r.From.Catalog().Relation(ref.From.ID)
	if then != nil && slices.ContainsFunc(then.ForeignKeys, func(key catalog.ForeignKey) bool { return key.ID == ref.ID }) {
		return r, nil
	}
	// Those who wrote between that snapshot and the constraint left no mark of the keys that they counted on.
	return NewLatestLookup(sc, ref.From, ref.To)
}

// NewLatestLookup returns an execution with no query, which reads some tables in the scope's own snapshot, with
// the transaction's writes on top.
func NewLatestLookup(sc *scope.Scope, tables ...*catalog.Relation) (*Execution, error) {
	var stored []catalog.ID
	for _, table := range tables {
		stored = append(stored, table.ID)
	}
	sc.Caller.Txn.Writes.Follow(sc.Catalog, nil)
	r := &Execution{scope: sc, Ctx: sc.Evaluation(nil), From: sc.Snapshot}
	r.takeOverlays(stored)
	return r, r.From.Await(sc.Caller.Cancel, stored, false)
}

// EachRow visits the whole rows of a table.
func (r *Execution) EachRow(table *catalog.Relation, visit func(*types.Chunk) error) error {
	return r.eachIn(table, nil, visit)
}

func (r *Execution) eachIn(table *catalog.Relation, ranges []rowstore.Range, visit func(*types.Chunk) error) error {
	return result.ForEach(r.ScanStored(table, txn.AllColumns(table), ranges), func(c *types.Chunk) error {
		if err := r.scope.Caller.Cancel.Err(); err != nil {
			return err
		}
		return visit(c)
	})
}

func (r *Execution) eachAt(table *catalog.Relation, points []rowstore.Range, visit func(*types.Chunk) error) error {
	if len(points) == 0 {
		return nil
	}
	return r.eachIn(table, points, visit)
}

// EachWritten visits the rows of a table that the transaction has written and not deleted again.
func (r *Execution) EachWritten(table *catalog.Relation, visit func(*types.Chunk) error) error {
	o, written := r.overlays[table.ID]
	if !written {
		return nil
	}
	return o.EachPiece(func(piece *txn.Overlay) error {
		return r.eachAt(table, piece.PointsWhere(func(*types.Chunk, int) bool { return true }), visit)
	})
}

// EachCandidate visits, once each, at least those whole rows of a table whose columns have the values of one of
// the keys. It uses the table's own key or an index if it can, and otherwise visits every row.
func (r *Execution) EachCandidate(table *catalog.Relation, columns []int, keys *types.Chunk, visit func(*types.Chunk) error) error {
	if keys.Rows == 0 {
		return nil
	}
	path, prefix := r.bestPath(table, columns, keys.Rows)
	if path == nil {
		return r.EachRow(table, visit)
	}
	leading := keys.Project(prefix)
	ranges := make([]rowstore.Range, keys.Rows)
	for row := range ranges {
		ranges[row].Prefix = leading.Row(row)
	}
	if path == table && len(prefix) == len(table.Layout.Key) {
		return r.eachIn(table, ranges, visit)
	}
	points, err := r.storedPoints(table, path, ranges)
	if err == nil && r.claimsTellKeys(path, prefix) {
		points, err = r.appendClaimants(points, table, path, leading)
	} else if err == nil {
		points, err = r.appendWrittenPoints(points, table, columns, keys)
	}
	switch {
	case errors.Is(err, errTooManyPoints):
		return r.EachRow(table, visit)
	case err != nil:
		return err
	}
	return r.eachAt(table, points, visit)
}

var errTooManyPoints = errors.New("the keys of the rows do not fit in memory")

// checkFit fails if there are more points than a few for each key of a piece.
func (r *Execution) checkFit(points []rowstore.Range) error {
	const pointsPerKey = 4
	if r.scope.Space().Reaches(len(points) * spill.RowOverheadBytes / pointsPerKey) {
		return errTooManyPoints
	}
	return nil
}

// claimsTellKeys reports whether a prefix is the key of a unique index, which every row that the transaction has
// written either has in the stored index or has claimed. A lookup then need not go through all its writes.
func (r *Execution) claimsTellKeys(path *catalog.Relation, prefix []int) bool {
	return showsWrites(r.scope, path) && usable(r.scope, path) && path.Index.Unique && len(prefix) == path.Index.DeclaredKeys
}

// appendClaimants adds the keys in a table of the rows that the transaction has given some keys of a unique index.
func (r *Execution) appendClaimants(points []rowstore.Range, table, index *catalog.Relation, keys *types.Chunk) (_ []rowstore.Range, err error) {
	for row := 0; row < keys.Rows && err == nil; row++ {
		claim := txn.Claim{Index: index.ID, Key: txn.UniqueKey(index, keys, row)}
		points, err = r.scope.Caller.Txn.Writes.AppendClaimants(points, table, claim)
	}
	return points, err
}

// bestPath returns the table or the index of it whose key starts with the most of some columns, or nil if a scan
// is as good. The prefix gives each of those key columns as a position in columns.
func (r *Execution) bestPath(table *catalog.Relation, columns []int, keys int) (best *catalog.Relation, prefix []int) {
	consider := func(path *catalog.Relation) {
		leading := leadingColumns(path, columns)
		// A prefix that does not pick a vnode costs a seek in each of them.
		seeksTooOften := len(leading) < path.Layout.Distribution && float64(keys*types.VNodes) > r.From.EstimateRows(table.ID)
		if len(leading) > len(prefix) && !seeksTooOften {
			best, prefix = path, leading
		}
	}
	consider(table)
	if len(prefix) == len(table.Layout.Key) {
		return best, prefix
	}
	if o := r.overlays[table.ID]; o.IsRewritten() {
		return nil, nil
	}
	for _, index := range r.scope.Catalog.Indexes(table.ID) {
		if r.canRead(index) {
			consider(index)
		}
	}
	return best, prefix
}

// leadingColumns returns where a list of a table's columns has those with which the key of that table, or of an index of it, starts.
func leadingColumns(path *catalog.Relation, columns []int) (positions []int) {
	for _, key := range path.UniqueKey() {
		position := slices.Index(columns, key.Index)
		if key.Op != expr.OpColumn || position < 0 {
			break
		}
		positions = append(positions, position)
	}
	return positions
}

// canRead reports whether an index has every stored row of its table, in the snapshot that is read.
func (r *Execution) canRead(index *catalog.Relation) bool {
	job := r.From.State().Job(index.ID)
	return index.Index.Where == nil && job != nil && job.Failure == nil && !job.Outdated && !index.Job.Paused && !r.From.Creating(index.ID)
}

// storedPoints returns the keys in a table of the stored rows that lie in some ranges of that table, or of an index of it.
func (r *Execution) storedPoints(table, path *catalog.Relation, ranges []rowstore.Range) (points []rowstore.Range, err error) {
	if err := r.From.Await(r.scope.Caller.Cancel, []catalog.ID{path.ID}, false); err != nil {
		return nil, err
	}
	var tableKey []int
	for _, key := range table.Layout.Key {
		tableKey = append(tableKey, key.Column)
	}
	if path != table {
		tableKey = path.Index.KeyColumnsOf(table)
	}
	err = result.ForEach(r.From.Scan(path, tableKey, ranges), func(c *types.Chunk) error {
		for row := range c.Rows {
			points = append(points, rowstore.Range{Prefix: c.Row(row)})
		}
		return r.checkFit(points)
	})
	return points, err
}

// appendWrittenPoints adds the keys in a table of the rows that the transaction may have given one of some values.
func (r *Execution) appendWrittenPoints(points []rowstore.Range, table *catalog.Relation, columns []int, values *types.Chunk) ([]rowstore.Range, error) {
	o, written := r.overlays[table.ID]
	if !written {
		return points, nil
	}
	var key []byte
	encode := func(c *types.Chunk, columns []int, row int) {
		key = key[:0]
		for _, column := range columns {
			key = types.AppendKey(key, c.Columns[column], row, types.Order{})
		}
	}
	wanted := map[string]bool{}
	all := txn.Positions(0, len(columns))
	for row := range values.Rows {
		encode(values, all, row)
		wanted[string(key)] = true
	}
	mayHaveValue := func(c *types.Chunk, row int) bool {
		encode(c, columns, row)
		// A row that is merged with another takes some of its values from each.
		return wanted[string(key)] || table.Conflict.Action == catalog.UpdateIfNotNull
	}
	err := o.EachPiece(func(piece *txn.Overlay) error {
		points = append(points, piece.PointsWhere(mayHaveValue)...)
		return r.checkFit(points)
	})
	return points, err
}
