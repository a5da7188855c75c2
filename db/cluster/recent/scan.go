package recent

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
)

// maxSearches is how often a scan searches the writes for a key, before it builds a map of them.
const maxSearches = 16

// Scan reads the relation with its changes. The options are those of a scan of its last commit, and
// their spans are sorted.
func (c *Changes) Scan(cache *Cache, options rowstore.ScanOptions) types.Reader {
	format := rowstore.NewFormat(c.relation)
	if c.Empty() {
		return format.Read(options)
	}
	writes, err := cache.rowsOf(c)
	if err != nil {
		return &reader{err: err}
	}
	r := &reader{writes: writes, chunkRows: options.ChunkRows}
	r.within = r.lastWithin(options.Spans)
	if c.relation.Index == nil {
		// A table's row never moves, so only these changes bear on the spans.
		if len(r.within) == 0 {
			return format.Read(options)
		}
		options.Spans = withoutPoints(options.Spans, r.within)
	}
	r.within = slices.DeleteFunc(r.within, func(changed *row) bool { return changed.deleted })

	r.read = slices.Clone(options.Columns)
	r.width = len(r.read)
	for _, column := range c.identityColumns() {
		r.identity = append(r.identity, r.alsoRead(column))
	}
	for _, key := range c.relation.Layout.Key {
		r.order = append(r.order, types.SortKey{Column: r.alsoRead(key.Column), Order: key.Order})
	}
	r.types = c.relation.TypesOf(r.read)
	options.Columns = r.read
	r.stored = format.Read(options)
	return r
}

// A reader yields the stored rows that no write has touched, and then the written ones. Like a scan of
// stored rows alone, it sorts a result that fits in one chunk.
type reader struct {
	writes [][]row
	// last has each key's last change, once there have been maxSearches searches.
	last     map[string]*row
	searches int
	// within has the written rows that are still to be returned.
	within []*row

	// read lists the relation's columns that stored yields. The first width are those that were asked for.
	read  []int
	types []types.Type
	width int
	// identity and order are the table's key and the relation's, as positions in read.
	identity []int
	order    []types.SortKey

	stored types.Reader
	// chunk is the last that stored has yielded, and at its next row.
	chunk     *types.Chunk
	at        int
	chunkRows int
	// started is set once a chunk has been returned, and drained once stored has ended.
	started, drained bool
	err              error
}

// alsoRead returns the position of a column among those that are read, adding it if need be.
func (r *reader) alsoRead(column int) int {
	if !slices.Contains(r.read, column) {
		r.read = append(r.read, column)
	}
	return slices.Index(r.read, column)
}

// lastChange returns the last change of a table's row, or nil.
func (r *reader) lastChange(identity string) *row {
	r.searches++
	if r.searches <= maxSearches {
		for _, rows := range slices.Backward(r.writes) {
			for i := len(rows) - 1; i >= 0; i-- {
				if rows[i].identity == identity {
					return &rows[i]
				}
			}
		}
		return nil
	}
	if r.last == nil {
		r.last = map[string]*row{}
		for _, rows := range r.writes {
			for i := range rows {
				r.last[rows[i].identity] = &rows[i]
			}
		}
	}
	return r.last[identity]
}

// lastWithin returns the changes that lie within some spans and are the last of their rows.
func (r *reader) lastWithin(spans []rowstore.Span) (within []*row) {
	// previous spares a search for each further change of a row that keeps being written.
	var previous string
	for _, rows := range slices.Backward(r.writes) {
		for i := len(rows) - 1; i >= 0; i-- {
			changed := &rows[i]
			if changed.identity == previous || !contains(spans, changed.storedKey) {
				continue
			}
			previous = changed.identity
			if r.lastChange(changed.identity) == changed {
				within = append(within, changed)
			}
		}
	}
	return within
}

func contains(spans []rowstore.Span, key []byte) bool {
	i, found := slices.BinarySearchFunc(spans, key, func(span rowstore.Span, key []byte) int { return bytes.Compare(span.Lower, key) })
	return found || i > 0 && (spans[i-1].Upper == nil || bytes.Compare(key, spans[i-1].Upper) < 0)
}

// withoutPoints returns the spans but for the single keys of some rows, which need not be looked up.
func withoutPoints(spans []rowstore.Span, rows []*row) []rowstore.Span {
	written := map[string]bool{}
	for _, changed := range rows {
		written[string(changed.storedKey)] = true
	}
	return slices.DeleteFunc(spans, func(span rowstore.Span) bool { return span.Point && written[string(span.Lower)] })
}

func (r *reader) Next() (*types.Chunk, error) {
	if r.err != nil || r.drained && len(r.within) == 0 {
		return nil, r.err
	}
	out := types.NewChunk(r.types, 1)
	for !r.drained && out.Rows < r.chunkRows && (r.at > 0 || out.SizeBytes() < types.ChunkBytes) {
		if err := r.appendUnchanged(out); err != nil {
			return nil, err
		}
	}
	for r.drained && len(r.within) > 0 && out.Rows < r.chunkRows {
		changed := r.within[0]
		r.within = r.within[1:]
		for i, column := range r.read {
			out.Columns[i].AppendFrom(changed.chunk.Columns[column], changed.at)
		}
		out.EndRow(types.Insert)
	}
	if out.Rows == 0 {
		return nil, nil
	}
	if !r.started && out.Rows > 1 {
		out = r.sorted(out)
	}
	r.started = true
	out.Columns = out.Columns[:r.width]
	return out, nil
}

// appendUnchanged adds the next stored row to a chunk, unless a write has touched it.
func (r *reader) appendUnchanged(out *types.Chunk) (err error) {
	if r.chunk == nil || r.at == r.chunk.Rows {
		r.at = 0
		r.chunk, err = r.stored.Next()
		r.drained = r.chunk == nil
		r.err = err
		return err
	}
	if r.lastChange(identityOf(r.chunk, r.identity, r.at)) == nil {
		out.AppendFrom(types.Insert, r.chunk, r.at)
	}
	r.at++
	return nil
}

func (r *reader) sorted(c *types.Chunk) *types.Chunk {
	order := make([]int32, c.Rows)
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		for _, key := range r.order {
			column := c.Columns[key.Column]
			if sign := types.CompareRows(column, int(a), column, int(b), key.Order); sign != 0 {
				return sign
			}
		}
		return 0
	})
	return c.Take(order)
}

func (r *reader) Close() {
	if r.stored != nil {
		r.stored.Close()
	}
}
