package batch

import (
	"errors"
	"iter"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

func (o *operator) values() step {
	rows := o.node.Values.Rows
	return func() (*types.Chunk, error) {
		if len(rows) == 0 {
			return nil, nil
		}
		n := min(len(rows), types.ChunkRows)
		chunk := types.NewChunk(o.node.Types, n)
		var allowance expr.Allowance
		for _, row := range rows[:n] {
			for i, e := range row {
				value, err := expr.Evaluate(o.ctx, e)
				if err == nil {
					err = allowance.Spend(len(value.Bytes))
				}
				if err != nil {
					return nil, err
				}
				chunk.Columns[i].Append(value)
			}
		}
		chunk.Rows, rows = n, rows[n:]
		return chunk, nil
	}
}

func (o *operator) filter() (step, error) {
	program, err := expr.Compile(o.node.Filter.Condition)
	var scratch []int32
	return mapChunks(o.input(0).Next, func(chunk *types.Chunk) (*types.Chunk, error) {
		kept, failed, err := program.Filter(o.ctx, chunk, scratch[:0])
		scratch = kept
		if len(kept) < chunk.Rows {
			chunk = chunk.Take(kept)
		}
		return chunk, firstError(failed, err)
	}), err
}

func (o *operator) project() (step, error) {
	exprs := o.node.Project.Exprs
	// A plain column needs no program.
	programs := make([]*expr.Program, len(exprs))
	for i, e := range exprs {
		if e.Op == expr.OpColumn {
			continue
		}
		var err error
		programs[i], err = expr.Compile(e)
		if err != nil {
			return nil, err
		}
	}
	return mapChunks(o.input(0).Next, func(chunk *types.Chunk) (*types.Chunk, error) {
		out := &types.Chunk{Rows: chunk.Rows, Columns: make([]*types.Vector, len(programs))}
		var allowance expr.Allowance
		for i, program := range programs {
			if program == nil {
				out.Columns[i] = exprs[i].ColumnOf(chunk)
				continue
			}
			column, failed, err := allowance.Eval(program, o.ctx, chunk)
			if err := firstError(failed, err); err != nil {
				return nil, err
			}
			out.Columns[i] = column
		}
		return out, nil
	}), nil
}

func (o *operator) union() step {
	var input types.Reader
	opened := 0
	return func() (*types.Chunk, error) {
		if input == nil {
			if opened == len(o.node.Inputs) {
				return nil, nil
			}
			input = o.input(opened)
			opened++
		}
		chunk, err := input.Next()
		if chunk == nil {
			input, chunk = nil, &types.Chunk{}
		}
		return chunk, err
	}
}

// projectSet pulls from the expansion as a coroutine, so that a LIMIT ends an endless set.
func (o *operator) projectSet() (step, error) {
	program, err := expr.CompileSets(o.node.ProjectSet.Calls)
	if err != nil {
		return nil, err
	}
	input := o.input(0)
	next, stop := iter.Pull(func(yield func(*types.Chunk) bool) {
		err = each(input.Next, func(chunk *types.Chunk) error {
			size := rowsPerChunk(widestRowBytes(chunk))
			return firstError(program.Expand(o.ctx, chunk, func(rows []int32, results []*types.Vector) error {
				for first := 0; first < len(rows); first += size {
					if !yield(expanded(chunk, rows, results, first, min(first+size, len(rows)))) {
						return errAbandoned
					}
				}
				return nil
			}))
		})
	})
	o.opened = append(o.opened, closeFunc(stop))
	return func() (*types.Chunk, error) {
		chunk, _ := next()
		return chunk, err
	}, nil
}

// expanded returns a range of one batch of an expansion, with the input's columns before the results.
func expanded(input *types.Chunk, rows []int32, results []*types.Vector, first, end int) *types.Chunk {
	if end-first < len(rows) {
		results = (&types.Chunk{Columns: results}).Take(rowRange(first, end)).Columns
	}
	out := input.Take(rows[first:end])
	out.Columns = append(out.Columns, results...)
	return out
}

var errAbandoned = errors.New("nobody reads the rest")

type closeFunc func()

func (f closeFunc) Close() { f() }
