// Package rowstore lays a relation's rows out in one LSM tree, and reads them back.
//
// Every key is the row's vnode and its key columns, and then, by the relation's Form:
//
//	Form      rest of the key            value
//	Keyed     nothing                    the row
//	Appended  anything that is unique    the row
//	Counted   the row                    uvarint copies, uvarint length of the row
package rowstore

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Form is how rows with equal key columns are told apart.
type Form uint8

// The forms.
const (
	Keyed Form = iota
	Appended
	Counted
)

// Format encodes and decodes the entries of one relation. It is immutable.
type Format struct {
	Form     Form
	relation *catalog.Relation
	types    []types.Type
	key      []int
	orders   []types.Order
}

// NewFormat returns the format of a table, materialized view or index.
func NewFormat(r *catalog.Relation) *Format {
	f := &Format{Form: Counted, relation: r, types: r.Types()}
	if r.Layout.Unique {
		f.Form = Keyed
	} else if r.AppendOnly {
		f.Form = Appended
	}
	for _, key := range r.Layout.Key {
		f.key = append(f.key, key.Column)
		f.orders = append(f.orders, key.Order)
	}
	return f
}

// Unplaced reports whether a row may be stored in any vnode, so that VNodes does not apply. That is so for an
// append-only relation with no distribution key.
func (f *Format) Unplaced() bool { return f.Form == Appended && f.relation.Layout.Distribution == 0 }

// VNodes returns the vnode of each row of a chunk of whole rows.
func (f *Format) VNodes(into []types.VNode, c *types.Chunk) []types.VNode {
	columns := c.Select(f.key[:f.relation.Layout.Distribution])
	if f.Form == Counted && len(columns) == 0 {
		columns = c.Columns
	}
	return types.VNodesOf(into, columns, c.Rows)
}

// EncodeKeys resets a bytea vector to the key columns of each row: what follows the vnode.
func (f *Format) EncodeKeys(into *types.Vector, c *types.Chunk) {
	types.EncodeKeys(into, c.Select(f.key), f.orders, c.Rows)
}

// AppendCopies appends the value of a Counted entry.
func AppendCopies(dst []byte, copies int64, rowBytes int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(copies)), uint64(rowBytes))
}

// Entry returns the encoded row of a stored entry, and how many copies of it there are.
func (f *Format) Entry(key, value []byte) (row []byte, copies int64, err error) {
	if f.Form != Counted {
		return value, 1, nil
	}
	count, n := binary.Uvarint(value)
	size, m := binary.Uvarint(value[max(n, 0):])
	if n <= 0 || m <= 0 || size > uint64(len(key)) {
		return nil, 0, sqlerr.New(sqlerr.DataCorrupted, "a stored row of %q is damaged", f.relation.Name)
	}
	return key[len(key)-int(size):], int64(count), nil
}

// Decode appends an encoded row to a vector per column of the relation, skipping nil vectors.
// Columns added since the row was written get their missing value.
func (f *Format) Decode(row []byte, into []*types.Vector) error {
	stored, err := types.DecodeRow(row, f.types, into)
	if err != nil {
		return err
	}
	for i := stored; i < len(into); i++ {
		if into[i] != nil {
			into[i].Append(f.missing(i))
		}
	}
	return nil
}

// Widen returns a chunk of whole rows with the columns added since it was written.
func (f *Format) Widen(c *types.Chunk) *types.Chunk {
	wide := *c
	wide.Columns = c.Columns[:len(c.Columns):len(c.Columns)]
	for i := len(c.Columns); i < len(f.types); i++ {
		wide.Columns = append(wide.Columns, types.Repeat(f.types[i], f.missing(i), c.Rows))
	}
	return &wide
}

func (f *Format) missing(column int) types.Datum {
	if value := f.relation.Columns[column].Missing; value != nil {
		return *value
	}
	return types.Null
}
