package result

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// TextColumns returns columns of type text.
func TextColumns(names ...string) []types.Field {
	columns := make([]types.Field, len(names))
	for i, name := range names {
		columns[i] = types.Field{Name: name, Type: types.Text}
	}
	return columns
}

// NullText stands for NULL in the rows given to Text. No SQL text holds a zero byte.
const NullText = "\x00"

// Text returns a result whose columns are all text. Its rows come as one chunk.
func Text(tag string, columns []types.Field, rows [][]string) *Result {
	c := types.NewChunk(slices.Repeat([]types.Type{types.Text}, len(columns)), len(rows))
	for _, row := range rows {
		for i, value := range row {
			if value == NullText {
				c.Columns[i].AppendNull()
			} else {
				c.Columns[i].Append(types.TextDatum(value))
			}
		}
		c.EndRow(types.Insert)
	}
	return &Result{Tag: tag, Columns: columns, Rows: &chunkList{[]*types.Chunk{c}}}
}
