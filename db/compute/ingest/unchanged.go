package ingest

import (
	"slices"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/types"
)

const cannotFill = "the change leaves out an unchanged value, and the table has no row to take it from; " +
	"give the upstream table REPLICA IDENTITY FULL"

const notOverwritten = "the change leaves out an unchanged value, and the table's ON CONFLICT " +
	"does not simply overwrite; give the upstream table REPLICA IDENTITY FULL"

// fillUnchanged returns a batch's rows with the values that its changes leave as they were. Each comes from the
// last row with the same key: one earlier in the batch, or else the table's. A row that has neither is rejected.
func (f *sourceFeed) fillUnchanged(batch *connector.Batch, reject rejectFunc) (*types.Chunk, error) {
	decoded, cells := batch.Chunk, batch.Unchanged
	if f.loader.written == nil {
		for _, cell := range cells {
			if err := reject(cell.Row, notOverwritten); err != nil {
				return nil, err
			}
		}
		return decoded, nil
	}
	var columnTypes []types.Type
	for _, v := range decoded.Columns {
		columnTypes = append(columnTypes, v.Type)
	}
	filled := types.NewChunk(columnTypes, decoded.Rows)
	whole := f.relation.Widen(f.columns.decoded, decoded)
	keys := f.loader.written.keysOf(whole)
	var partial []int32
	for _, cell := range cells {
		partial = append(partial, int32(cell.Row))
	}
	stored, err := f.loader.written.last(whole.Take(slices.Compact(partial)))
	if err != nil {
		return nil, err
	}
	inBatch := map[string]int{}
	for row := range decoded.Rows {
		key := string(keys.Bytes(row))
		count := 0
		for count < len(cells) && cells[count].Row == row {
			count++
		}
		if count == 0 {
			filled.AppendFrom(decoded.Op(row), decoded, row)
			inBatch[key] = row
			continue
		}
		// previous has the decoded columns of the row that the change replaces, if there is one to go by.
		var previous []types.Datum
		if earlier, ok := inBatch[key]; ok {
			previous = rowAt{filled, earlier}.values()
		} else if last := stored[key]; last.chunk != nil {
			previous = rowAt{last.chunk.Project(f.columns.decoded), last.row}.values()
		}
		values := decoded.Row(row)
		if previous == nil {
			err = reject(row, cannotFill)
		} else {
			f.run.Env.Probe("compute.kept_unchanged")
			for _, cell := range cells[:count] {
				place := slices.Index(f.columns.decoded, cell.Column)
				values[place] = previous[place]
			}
			inBatch[key] = row
		}
		if err != nil {
			return nil, err
		}
		filled.AppendRow(decoded.Op(row), values)
		cells = cells[count:]
	}
	return filled, nil
}
