package record

import (
	"errors"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/types"
)

// ErrNoLeader says that a frame has nothing to show.
var ErrNoLeader = errors.New("no meta node leads")

// Rows is a relation's contents as a client in UTC would be sent them. NULL is nil.
type Rows struct {
	Columns []string
	Values  [][][]byte
}

// Clock returns the time on the leader's clock.
func (f *Frame) Clock() (time.Time, error) {
	if f.state == nil {
		return time.Time{}, ErrNoLeader
	}
	return time.UnixMicro(f.status.AtMicros), nil
}

// Monitor computes a relation of schema freshet, with the code that a frontend uses.
func (f *Frame) Monitor(name string) (Rows, error) {
	if f.state == nil {
		return Rows{}, ErrNoLeader
	}
	c := f.systemContext()
	relation, err := c.Names.Relation("freshet", name)
	if relation == nil {
		return Rows{}, errors.Join(err, fmt.Errorf("there is no relation freshet.%s", name))
	}
	chunk, err := c.Rows(relation.ID)
	if err != nil {
		return Rows{}, err
	}
	rows, _ := visibleColumns(relation)
	rows.add(chunk, relation.Types())
	return rows, nil
}

// Contents reads a table or materialized view as of its last commit. It is empty before it is created.
func (f *Frame) Contents(id catalog.ID) (Rows, error) {
	if f.state == nil {
		return Rows{}, ErrNoLeader
	}
	snapshot := f.snapshot()
	if f.state.Job(id) == nil || snapshot.Creating(id) {
		return Rows{}, nil
	}
	relation := f.state.Catalog.Relation(id)
	rows, positions := visibleColumns(relation)
	var columnTypes []types.Type
	for _, position := range positions {
		columnTypes = append(columnTypes, relation.Columns[position].Type)
	}
	scan := snapshot.Scan(relation, positions, nil)
	defer scan.Close()
	for {
		chunk, err := scan.Next()
		if chunk == nil || err != nil {
			return rows, err
		}
		rows.add(chunk, columnTypes)
	}
}

func (f *Frame) snapshot() *snapshot.Snapshot {
	return snapshot.Detached(f.recording.clock, f.recording.store, f.state)
}

func visibleColumns(relation *catalog.Relation) (rows Rows, positions []int) {
	for position, column := range relation.Columns {
		if !column.Hidden && !column.Dropped {
			rows.Columns = append(rows.Columns, column.Name)
			positions = append(positions, position)
		}
	}
	return rows, positions
}

func (r *Rows) add(chunk *types.Chunk, columnTypes []types.Type) {
	for i := range chunk.Rows {
		values := make([][]byte, len(columnTypes))
		for column, value := range chunk.Row(i) {
			if !value.Null {
				values[column] = types.AppendText([]byte{}, columnTypes[column], value, time.UTC)
			}
		}
		r.Values = append(r.Values, values)
	}
}
