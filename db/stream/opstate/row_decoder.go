package opstate

import (
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// A RowDecoder turns rows, as types.AppendRow encodes them, into vectors of some of their columns.
type RowDecoder struct {
	types  []types.Type
	wanted []int
	// rowBytes is each column's mean size in the last batch, by which the next is allocated.
	rowBytes []int
}

// NewRowDecoder decodes the wanted columns of rows with the given types.
func NewRowDecoder(columns []types.Type, wanted []int) *RowDecoder {
	return &RowDecoder{types: columns, wanted: wanted, rowBytes: make([]int, len(columns))}
}

// NewFullDecoder decodes every column.
func NewFullDecoder(columns []types.Type) *RowDecoder {
	return NewRowDecoder(columns, dense.Sequence[int](len(columns)))
}

// Decode returns a vector for each wanted column, and nil in the place of the others.
func (d *RowDecoder) Decode(rows [][]byte) ([]*types.Vector, error) {
	columns := make([]*types.Vector, len(d.types))
	if len(d.wanted) == 0 {
		return columns, nil
	}
	total := 0
	for _, row := range rows {
		total += len(row)
	}
	for _, i := range d.wanted {
		columns[i] = types.NewVector(d.types[i], len(rows))
		if size := min(d.rowBytes[i]*len(rows), total); size > 0 {
			columns[i].Data = make([]byte, 0, size+size/8)
		}
	}
	if err := d.DecodeInto(columns, rows); err != nil {
		return nil, err
	}
	for _, i := range d.wanted {
		d.rowBytes[i] = (len(columns[i].Data) + len(rows)) / (len(rows) + 1)
	}
	return columns, nil
}

// DecodeInto appends rows to the vectors that are not nil.
func (d *RowDecoder) DecodeInto(columns []*types.Vector, rows [][]byte) error {
	for _, row := range rows {
		if _, err := types.DecodeRow(row, d.types, columns); err != nil {
			return err
		}
	}
	return nil
}
