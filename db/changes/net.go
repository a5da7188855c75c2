// Package changes sums streams of changes in memory.
package changes

import (
	"github.com/freshet-db/freshet/db/types"
)

// rowOverheadBytes is about what a Net spends on a row besides its encoding.
const rowOverheadBytes = 96

// Net is the net effect of some changes: a signed number of copies of each row. Inserting a, inserting b and
// deleting a leaves one copy of b. Rows keep the order of their first change, so equal input gives equal
// output.
type Net struct {
	columns []types.Type
	places  map[string]int
	rows    []countedRow
	bytes   int64
	encoded []byte
}

type countedRow struct {
	encoded string
	copies  int64
}

// NewNet returns an empty sum of rows with these columns.
func NewNet(columns []types.Type) *Net { return &Net{columns: columns, places: map[string]int{}} }

// SizeBytes estimates the memory that the sum holds.
func (n *Net) SizeBytes() int64 { return n.bytes }

// Add adds a chunk's changes.
func (n *Net) Add(c *types.Chunk) {
	for row := range c.Rows {
		place, known := n.find(c, row)
		if !known {
			encoded := string(n.encoded)
			place = len(n.rows)
			n.places[encoded] = place
			n.rows = append(n.rows, countedRow{encoded: encoded})
			n.bytes += int64(len(encoded)) + rowOverheadBytes
		}
		n.rows[place].copies += c.Op(row).Weight()
	}
}

func (n *Net) find(c *types.Chunk, row int) (place int, known bool) {
	n.encoded = types.AppendRow(n.encoded[:0], c.Columns, row)
	place, known = n.places[string(n.encoded)]
	return place, known
}

// Cancel matches a chunk of inserts against the rows with a positive count. Each match takes one copy from the
// sum, and the rows without a match are returned.
func (n *Net) Cancel(c *types.Chunk) *types.Chunk {
	var kept []int32
	for row := range c.Rows {
		if place, known := n.find(c, row); known && n.rows[place].copies > 0 {
			n.rows[place].copies--
		} else {
			kept = append(kept, int32(row))
		}
	}
	return c.Take(kept)
}

// Counted returns each row whose count is not zero, once, and the counts.
func (n *Net) Counted() (rows *types.Chunk, copies []int64, err error) {
	rows = types.NewChunk(n.columns, len(n.rows))
	for _, row := range n.rows {
		if row.copies == 0 {
			continue
		}
		if _, err := types.DecodeRow([]byte(row.encoded), n.columns, rows.Columns); err != nil {
			return nil, nil, err
		}
		rows.EndRow(types.Insert)
		copies = append(copies, row.copies)
	}
	return rows, copies, nil
}

// Lost returns the rows with a negative count, as inserts, each as many times as it is deleted.
func (n *Net) Lost() (*types.Chunk, error) {
	rows, copies, err := n.Counted()
	if err != nil {
		return nil, err
	}
	var lost []int32
	for row, count := range copies {
		for range -count {
			lost = append(lost, int32(row))
		}
	}
	return rows.Take(lost), nil
}

// Changes returns the sum as changes of one copy each. If the rows are unique by a key, the old and
// new row of one key make an update.
func (n *Net) Changes(unique bool, key []int) (*types.Chunk, error) {
	rows, copies, err := n.Counted()
	if err != nil {
		return nil, err
	}
	partners := map[int]int{}
	if unique {
		partners = pairByKey(rows, key)
	}
	out := types.NewChunk(n.columns, rows.Rows)
	for row, count := range copies {
		op := types.Insert
		if count < 0 {
			op = types.Delete
		}
		if partner, paired := partners[row]; !paired {
			for range max(count, -count) {
				out.AppendFrom(op, rows, row)
			}
		} else if op == types.Delete {
			out.AppendFrom(types.UpdateDelete, rows, row)
			out.AppendFrom(types.UpdateInsert, rows, partner)
		}
	}
	return out, nil
}

// pairByKey maps each row to the other with its key, if there is one.
func pairByKey(rows *types.Chunk, key []int) map[int]int {
	keys := types.NewVector(types.Bytea, 0)
	types.EncodeKeys(keys, rows.Select(key), nil, rows.Rows)
	partners, first := map[int]int{}, map[string]int{}
	for row := range rows.Rows {
		if other, seen := first[string(keys.Bytes(row))]; seen {
			partners[row], partners[other] = other, row
		} else {
			first[string(keys.Bytes(row))] = row
		}
	}
	return partners
}
