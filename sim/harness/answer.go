package harness

// Answer is what a statement returned. In Rows a NULL is the empty string, and Nulls says where those are.
type Answer struct {
	Rows  [][]string
	Tag   string
	OIDs  []uint32
	Nulls []Cell
	// Status is the protocol's letter for the state of the transaction afterwards.
	Status byte
}

// A Cell is a position in an answer's rows.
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
