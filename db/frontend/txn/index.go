package txn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
)

// CanScanIndex reports whether ScanIndex can show a transaction's writes in an index of a table.
func CanScanIndex(table, index *catalog.Relation) bool {
	return table.LastWriteWins() && index.Index.CopiesRows()
}

// IndexScan says what to read of an index. Nil Ranges are all its rows.
type IndexScan struct {
	Table, Index *catalog.Relation
	Columns      []int
	Ranges       []rowstore.Range
}

// indexReader reads an index as a transaction sees it: the stored rows that it has not written, and then
// the rows that it has.
type indexReader struct {
	IndexScan
	overlay Overlay
	// stored yields whole rows of the index. It is drained once it has ended.
	stored  types.Reader
	drained bool
	// suspects has the written keys whose rows may lie in the ranges. complete says that no others can.
	suspects []string
	complete bool
}

// ScanIndex reads an index of the overlay's table as the transaction sees it. The overlay is from writes.
func (o Overlay) ScanIndex(from Scanner, writes *WriteBuffer, scan IndexScan) types.Reader {
	if o.replaced != nil {
		from = noRows{}
	}
	declared := scan.Index.Index.DeclaredKeys
	notUnique := func(keys rowstore.Range) bool {
		return len(keys.Prefix) < declared || slices.ContainsFunc(keys.Prefix, func(value types.Datum) bool { return value.Null })
	}
	unique := scan.Index.Index.Unique && scan.Ranges != nil && !slices.ContainsFunc(scan.Ranges, notUnique)
	r := &indexReader{IndexScan: scan, overlay: o}
	switch {
	case o.err != nil:
		return &readers{err: o.err}
	case !unique && o.Spilled():
		return &readers{
			present: r.overlay.unwritten(from, scan.Index, scan.Index.Index.KeyColumnsOf(scan.Table), scan.Columns, scan.Ranges),
			next: r.overlay.pieces(func(piece *Overlay) types.Reader {
				return &indexReader{IndexScan: scan, overlay: *piece, drained: true, suspects: piece.keys, complete: true}
			}),
		}
	case !unique:
		r.stored = from.Scan(scan.Index, AllColumns(scan.Index), scan.Ranges)
		r.suspects, r.complete = o.keys, true
		return r
	case r.findWritten():
		return r
	}
	// A row either has a unique key in the stored index or has claimed it, so the cost does not grow with the transaction.
	var claimants []rowstore.Range
	var err error
	for _, keys := range scan.Ranges {
		claim := Claim{Index: scan.Index.ID, Key: string(appendPrefixKey(nil, scan.Index, keys.Prefix[:declared]))}
		claimants, err = writes.AppendClaimants(claimants, scan.Table, claim)
		if err != nil {
			return &readers{err: err}
		}
	}
	if o.Spilled() {
		if err := r.loadSuspects(from, claimants); err != nil {
			return &readers{err: err}
		}
	}
	for _, row := range claimants {
		r.suspects = append(r.suspects, string(appendPrefixKey(nil, scan.Table, row.Prefix)))
	}
	r.stored = from.Scan(scan.Index, AllColumns(scan.Index), scan.Ranges)
	return r
}

// loadSuspects puts in the place of a spilled overlay the piece that has the claimants of some unique keys, and the
// rows that have those keys in the stored index.
func (r *indexReader) loadSuspects(from Scanner, claimants []rowstore.Range) error {
	piece := r.overlay.newPiece()
	lookUp := func(keys *types.Chunk) error {
		return EachSortKey(r.Table, keys, func(_ int, key []byte) error { return piece.lookUp(key) })
	}
	// A key that is loaded twice has its last overwrite twice, and so the same row.
	err := lookUp(keysAt(r.Table, claimants))
	if err == nil {
		err = result.ForEach(from.Scan(r.Index, r.Index.Index.KeyColumnsOf(r.Table), r.Ranges), lookUp)
	}
	if err == nil {
		r.overlay = *piece.finish()
	}
	return err
}

// fewKeys is the most written rows that findWritten goes through.
const fewKeys = 8

// findWritten looks for one unique key among the rows of a small transaction. If it is there, no stored row
// can have it too, and the index need not be read.
func (r *indexReader) findWritten() bool {
	if len(r.Ranges) != 1 || len(r.overlay.keys) > fewKeys || r.Index.Index.Deferral != catalog.NotDeferrable {
		return false
	}
	i := slices.IndexFunc(r.overlay.keys, func(key string) bool { return r.writtenInRanges(key) != nil })
	if i < 0 {
		return false
	}
	r.suspects = r.overlay.keys[i : i+1]
	r.drained, r.complete = true, true
	return true
}

func (r *indexReader) Next() (*types.Chunk, error) {
	if r.drained && len(r.suspects) == 0 {
		return nil, nil
	}
	out := types.NewChunk(r.Index.Types(), 0)
	for !r.drained && out.Rows == 0 {
		c, err := r.stored.Next()
		if err != nil {
			return nil, err
		}
		r.drained = c == nil
		if !r.drained {
			r.appendUnwritten(out, c)
		} else if !r.complete {
			slices.Sort(r.suspects)
			r.suspects = slices.Compact(r.suspects)
		}
	}
	if r.drained {
		r.appendWritten(out)
	}
	if out.Rows == 0 {
		return nil, nil
	}
	return out.Project(r.Columns), nil
}

func (r *indexReader) appendUnwritten(out, stored *types.Chunk) {
	tableKey := stored.Select(r.Index.Index.KeyColumnsOf(r.Table))
	var key []byte
	for row := range stored.Rows {
		key = key[:0]
		for _, column := range tableKey {
			key = types.AppendKey(key, column, row, types.Order{})
		}
		// A copy of the overlay must pass over the edits that were made after it.
		if edits := r.overlay.edits[string(key)]; edits == nil || int(edits[0].chunk) >= len(r.overlay.chunks) {
			out.AppendFrom(types.Insert, stored, row)
		} else if !r.complete {
			r.suspects = append(r.suspects, string(key))
		}
	}
}

func (r *indexReader) appendWritten(out *types.Chunk) {
	for ; len(r.suspects) > 0 && out.Rows < types.ChunkRows; r.suspects = r.suspects[1:] {
		if values := r.writtenInRanges(r.suspects[0]); values != nil {
			out.AppendRow(types.Insert, values)
		}
	}
}

// writtenInRanges returns the index's row for a written key of the table, or nil if that is gone or out of range.
func (r *indexReader) writtenInRanges(key string) []types.Datum {
	row := r.overlay.Row(r.Table, key, nil)
	if row == nil {
		return nil
	}
	copied := r.Index.Index.CopiedColumns()
	values := make([]types.Datum, len(copied))
	for i, column := range copied {
		values[i] = row[column]
	}
	if r.Ranges != nil && !inAnyRange(r.Index, values, r.Ranges) {
		return nil
	}
	return values
}

func (r *indexReader) Close() {
	if r.stored != nil {
		r.stored.Close()
	}
}
