package query

import (
	"slices"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file turns keys that are known only when a query runs into ranges, unless a scan would be cheaper.

const (
	// rowsPerSeek is about how many rows can be scanned for the cost of one seek.
	rowsPerSeek = 8
	// Up to fewSeeks are cheap whatever the relation's size, and more than maxSeeks take too much memory.
	fewSeeks = 512
	maxSeeks = 1 << 18
)

// seeksPay reports whether it is cheaper to look up so many prefixes of a relation's key than to read all of it.
func (r *Execution) seeksPay(relation *catalog.Relation, prefixColumns int, prefixes float64) bool {
	seeks := prefixes * float64(rowstore.NewFormat(relation).SpansPerRange(prefixColumns))
	return seeks <= min(max(r.From.EstimateRows(relation.ID)/rowsPerSeek, fewSeeks), maxSeeks)
}

// scanRanges evaluates the ranges of a scan. They are nil if it has none, and empty if they match nothing.
func (r *Execution) scanRanges(scan *plan.Scan) ([]rowstore.Range, error) {
	if scan.Ranges == nil {
		return nil, nil
	}
	at := slices.IndexFunc(scan.Ranges[0].Prefix, plan.IsKeyList)
	if at < 0 {
		ranges, err := r.ranges(scan.Ranges)
		if ranges == nil {
			ranges = []rowstore.Range{}
		}
		return ranges, err
	}
	planned := scan.Ranges[0]
	list := planned.Prefix[at]
	planned.Prefix = slices.Delete(slices.Clone(planned.Prefix), at, at+1)
	rest, err := r.ranges([]plan.KeyRange{planned})
	if len(rest) == 0 || err != nil {
		return []rowstore.Range{}, err
	}
	values, err := r.listedValues(list)
	if err != nil {
		return nil, err
	}
	shared := rest[0]
	if !r.seeksPay(r.scope.Names.RelationByID(scan.Relation), len(shared.Prefix)+1, float64(values.Rows)) {
		return []rowstore.Range{{Prefix: shared.Prefix[:at]}}, nil
	}
	r.scope.Caller.Env.Probe("query.key_list")
	ranges := prefixRanges(values, []types.Type{list.Type})
	for i, own := range ranges {
		ranges[i] = shared
		ranges[i].Prefix = slices.Concat(shared.Prefix[:at], own.Prefix, shared.Prefix[at:])
	}
	return ranges, nil
}

// listedValues evaluates a plan.KeyList to one column.
func (r *Execution) listedValues(list *expr.Expr) (*types.Chunk, error) {
	var values []types.Datum
	for _, item := range list.Args {
		value, err := expr.Evaluate(r.Ctx, item)
		switch {
		case err != nil:
			return nil, err
		case value.Null:
		case item.Type.Kind == types.KindArray:
			values = types.AppendLeaves(values, item.Type, value.Bytes)
		default:
			values = append(values, value)
		}
	}
	column := types.NewVector(list.Type, len(values))
	for _, value := range values {
		column.Append(value)
	}
	return &types.Chunk{Rows: len(values), Columns: []*types.Vector{column}}, nil
}

// prefixRanges returns a range for each distinct row of keys that key columns of some types can equal.
// The result is not nil.
func prefixRanges(keys *types.Chunk, keyTypes []types.Type) []rowstore.Range {
	ranges := []rowstore.Range{}
	seen := map[string]bool{}
	var encoded []byte
	for row := range keys.Rows {
		prefix := keys.Row(row)
		encoded = encoded[:0]
		possible := true
		for i, t := range keyTypes {
			possible = possible && !prefix[i].Null && fitsIn(prefix[i], t)
			if possible {
				encoded = types.AppendDatumKey(encoded, t, prefix[i], types.Order{})
			}
		}
		if possible && !seen[string(encoded)] {
			seen[string(encoded)] = true
			ranges = append(ranges, rowstore.Range{Prefix: prefix})
		}
	}
	return ranges
}

func fitsIn(value types.Datum, t types.Type) bool {
	if t.Kind != types.KindInt16 && t.Kind != types.KindInt32 {
		return true
	}
	least, greatest := t.IntRange()
	return least <= value.Int && value.Int <= greatest
}

// keyPrefix returns the stored relation of a scan, and where some columns of the scan's output have those with
// which its key starts. They are nil if it has no such relation or columns.
func (r *Execution) keyPrefix(scan *plan.Scan, columns []int) (relation *catalog.Relation, positions []int) {
	if r.Plan.results[scan.Relation] != nil {
		return nil, nil
	}
	relation = r.scope.Names.RelationByID(scan.Relation)
	if relation.IsComputed() {
		return nil, nil
	}
	for _, key := range relation.Layout.Key {
		position := slices.IndexFunc(columns, func(column int) bool { return scan.Columns[column] == key.Column })
		if position < 0 {
			break
		}
		positions = append(positions, position)
	}
	return relation, positions
}

// ScanKeys implements batch.KeyedInputs.
func (r *Execution) ScanKeys(n *plan.Node, columns []int, keys *types.Chunk) (types.Reader, error) {
	relation, prefix := r.keyPrefix(n.Scan, columns)
	if prefix == nil || !r.seeksPay(relation, len(prefix), float64(keys.Rows)) {
		return r.Scan(n)
	}
	r.scope.Caller.Env.Probe("query.joined_by_lookup")
	ranges := prefixRanges(keys.Project(prefix), relation.TypesOf(relation.Layout.KeyColumns()[:len(prefix)]))
	if len(ranges) == 0 {
		return result.Chunks(), nil
	}
	return r.ScanStored(relation, n.Scan.Columns, ranges), nil
}

// rowsScanned estimates the rows of the relations that a plan reads whole when it runs in this process.
func (r *Execution) rowsScanned(n *plan.Node) (rows float64) {
	if n.Scan != nil && n.Scan.Ranges == nil {
		return r.From.EstimateRows(n.Scan.Relation)
	}
	if l := batch.LookupOf(n); l != nil {
		right := r.rowsScanned(n.Inputs[1])
		if relation, prefix := r.keyPrefix(l.Scan.Scan, l.Columns); prefix != nil && r.seeksPay(relation, len(prefix), right) {
			return right
		}
		return right + r.rowsScanned(n.Inputs[0])
	}
	for _, input := range n.Inputs {
		rows += r.rowsScanned(input)
	}
	return rows
}
