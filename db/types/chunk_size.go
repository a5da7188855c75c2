package types

// ChunkBytes is the size at which producers end a chunk of wide rows. Its last row may take it past that.
const ChunkBytes = 2 << 20

// RowBytes returns the size of a row's variable-length values.
func (c *Chunk) RowBytes(row int) (total int) {
	for _, column := range c.Columns {
		if len(column.Data) > 0 {
			total += int(column.Offsets[row+1] - column.Offsets[row])
		}
	}
	return total
}

// WidestRow returns a bound on RowBytes.
func (c *Chunk) WidestRow() (total int) {
	for _, column := range c.Columns {
		total += column.WidestValue()
	}
	return total
}

// WidestValue returns the size of the longest variable-length value.
func (v *Vector) WidestValue() int {
	var widest uint32
	for row := 1; row < len(v.Offsets); row++ {
		widest = max(widest, v.Offsets[row]-v.Offsets[row-1])
	}
	return int(widest)
}

// RowsThatFit returns how many of some rows, from the first on, make a chunk. They may repeat. widest is WidestRow,
// which spares narrow rows the adding up.
func (c *Chunk) RowsThatFit(rows []int32, widest int) int {
	most := min(len(rows), ChunkRows)
	if most*widest <= ChunkBytes {
		return most
	}
	n := 0
	for size := 0; n < most && size < ChunkBytes; n++ {
		size += c.RowBytes(int(rows[n]))
	}
	return n
}
