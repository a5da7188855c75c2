package harness

// Answer is what a statement returned. NULL is the empty string.
type Answer struct {
	Rows  [][]string
	Tag   string
	OIDs  []uint32
	Nulls []Cell
	// Status is that of the transaction afterwards.
	Status byte
}

type Cell struct{ Row, Column int }

// Cells returns the rows with nil for NULL.
func (a Answer) Cells() [][][]byte {
	rows := make([][][]byte, len(a.Rows))
	for i, row := range a.Rows {
		for _, text := range row {
			rows[i] = append(rows[i], append([]byte{}, text...))
		}
	}
	for _, at := range a.Nulls {
		rows[at.Row][at.Column] = nil
	}
	return rows
}
