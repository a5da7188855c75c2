// Package window evaluates window calls over one whole, sorted partition, with PostgreSQL's answers.
//
// The batch and the incremental window operators both use it. They partition and sort the rows, and
// it keeps nothing from one partition to the next. Peers are rows that ORDER BY does not tell apart.
package window

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// maxResultBytes bounds a result column, which an array_agg over wide frames makes quadratic.
	maxResultBytes = 1 << 30
	// pollRows is how many rows may pass before a cancellation is noticed.
	pollRows = 64
)

// Evaluator computes the calls of one Window node. One task uses it at a time.
type Evaluator struct {
	// Grown, unless nil, is told the size of the results as they grow. Its error ends Append.
	Grown func(bytes int) error

	ctx     *expr.Context
	orderBy []types.SortKey
	calls   []call
}

// A call starts work on a partition, and returns what appends the result of each row in turn.
type call func(p *partition, into *types.Vector) rowFunction

type rowFunction func(row int) error

// New prepares a node's calls for rows of the given types, and evaluates their frames' offsets.
func New(ctx *expr.Context, node *plan.Window, input []types.Type) (*Evaluator, error) {
	e := &Evaluator{ctx: ctx, orderBy: node.OrderBy}
	for _, planned := range node.Calls {
		c, err := e.newCall(planned, input)
		if err != nil {
			return nil, err
		}
		e.calls = append(e.calls, c)
	}
	return e, nil
}

func (e *Evaluator) newCall(c plan.WindowCall, input []types.Type) (call, error) {
	f, err := e.newFrame(c.Frame, input)
	if err != nil {
		return nil, err
	}
	if rank, ok := rankings[c.Name]; ok {
		return rank.call, nil
	}
	switch c.Name {
	case "ntile":
		return ntile(c), nil
	case "lag", "lead":
		return neighbour(c), nil
	case "first_value", "last_value", "nth_value":
		return frameValue(c, f), nil
	}
	return aggregate(c, f, input)
}

// Append adds each call's results for a partition to into, which has a vector per call. The rows are
// in the node's OrderBy order. It stops at the first row that fails, leaving into unusable.
func (e *Evaluator) Append(rows *types.Chunk, into []*types.Vector) error {
	p := newPartition(rows, e.orderBy)
	earlierBytes := 0
	for i, start := range e.calls {
		checkedBytes := len(into[i].Data) + types.ChunkBytes
		appendResult := start(p, into[i])
		for row := range rows.Rows {
			if err := appendResult(row); err != nil {
				return err
			}
			if len(into[i].Data) > maxResultBytes {
				return sqlerr.New(sqlerr.ProgramLimitExceeded, "the results of a window function exceed %d bytes", maxResultBytes)
			}
			if size := len(into[i].Data); size > checkedBytes && e.Grown != nil {
				checkedBytes = size + types.ChunkBytes
				if err := e.Grown(earlierBytes + size); err != nil {
					return err
				}
			}
			// A row may take as long as its frame is large.
			if (row%pollRows == 0 || rows.Rows > types.ChunkRows) && e.ctx.Interrupted != nil {
				if err := e.ctx.Interrupted(); err != nil {
					return err
				}
			}
		}
		earlierBytes += len(into[i].Data)
	}
	return nil
}

// span is the rows from start up to but excluding end.
type span struct{ start, end int }

// partition is sorted rows in groups of peers, which ORDER BY does not tell apart.
type partition struct {
	*types.Chunk
	// groupOf numbers each row's group. starts holds each group's first row, then the row count.
	groupOf, starts []int32
}

func newPartition(rows *types.Chunk, orderBy []types.SortKey) *partition {
	p := &partition{Chunk: rows, groupOf: make([]int32, rows.Rows)}
	for row := range rows.Rows {
		differs := func(key types.SortKey) bool {
			column := rows.Columns[key.Column]
			return types.CompareRows(column, row-1, column, row, key.Order) != 0
		}
		if row == 0 || slices.ContainsFunc(orderBy, differs) {
			p.starts = append(p.starts, int32(row))
		}
		p.groupOf[row] = int32(len(p.starts) - 1)
	}
	p.starts = append(p.starts, int32(rows.Rows))
	return p
}

func (p *partition) peers(row int) span {
	group := p.groupOf[row]
	return span{int(p.starts[group]), int(p.starts[group+1])}
}

// subset is some of a partition's rows, such as those that a FILTER keeps. It finds those within a span in
// constant time.
type subset struct {
	rows []int32
	// before[i] counts the members below row i, for i up to the row count.
	before []int32
}

func (p *partition) subset(has func(row int) bool) subset {
	s := subset{rows: make([]int32, 0, p.Rows), before: make([]int32, p.Rows+1)}
	for row := range p.Rows {
		if has(row) {
			s.rows = append(s.rows, int32(row))
		}
		s.before[row+1] = int32(len(s.rows))
	}
	return s
}

func (s subset) within(run span) []int32 {
	if run.start >= run.end {
		return nil
	}
	return s.rows[s.before[run.start]:s.before[run.end]]
}
