// Package batch holds the operators of batch queries, a file each. They pull chunks from their
// inputs, keep the input's order wherever that is free, and stop at the first row that fails an
// expression. Sorts, aggregates and joins spill what does not fit in memory.
//
// They share only expr with the incremental operators, so that each set is a check on the other.
//
// Each operator's comment has an example, which a test runs: tables with their rows, a query, and
// after "=>" its result.
package batch

import (
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Inputs is where a query's rows come from.
type Inputs interface {
	// Scan opens a Scan, Source or Exchange node. A recursive query opens one in every round.
	Scan(n *plan.Node) (types.Reader, error)
	// Memory returns the most that the query's operators may hold at once, and the pool that it comes from.
	Memory() (limitBytes int64, pool *memory.Pool)
	// Env gives room to spill into.
	Env() env.Env
}

// NodeStats is what one node did. Time includes its inputs'.
type NodeStats struct {
	Rows int64
	Time time.Duration
}

// Run returns a reader of a plan's rows. Nothing is read until it is asked for.
func Run(root *plan.Node, ctx *expr.Context, inputs Inputs) (types.Reader, error) {
	return newQuery(ctx, inputs).openRoot(root), nil
}

// Analyze runs a plan to its end, and returns what each node did, by id.
func Analyze(root *plan.Node, ctx *expr.Context, inputs Inputs, clock func() time.Duration) (map[int]NodeStats, error) {
	q := newQuery(ctx, inputs)
	q.clock = clock
	q.stats = map[int]NodeStats{}
	rows := q.openRoot(root)
	defer rows.Close()
	return q.stats, each(rows.Next, func(*types.Chunk) error { return nil })
}

// A query is what the operators of one run share.
type query struct {
	ctx    *expr.Context
	inputs Inputs
	memory queryMemory
	// passing counts the chunks in flight.
	passing claim
	// workTables has the previous round's rows of each recursive query.
	workTables map[int][]*types.Chunk
	// clock and stats are set by Analyze.
	clock func() time.Duration
	stats map[int]NodeStats
}

func newQuery(ctx *expr.Context, inputs Inputs) *query {
	limit, pool := inputs.Memory()
	return &query{
		ctx: ctx, inputs: inputs, workTables: map[int][]*types.Chunk{},
		memory: queryMemory{limit: min(limit, maxMemoryBytes), pool: pool, held: pool.Open()},
	}
}

// An iterator returns the next chunk, which may have no rows, or nil at the end.
type iterator func() (*types.Chunk, error)

// An operator is one running node. It implements types.Reader, and starts when first read.
type operator struct {
	query *query
	// claim counts the memory that the operator holds itself.
	claim claim
	node  *plan.Node
	next  iterator
	// wanted, unless nil, says which rows a join above has use for.
	wanted *wantedKeys
	isRoot bool
	// opened holds what is to be closed with the operator.
	opened []interface{ Close() }
}

func (q *query) open(node *plan.Node) *operator {
	return &operator{query: q, claim: claim{query: q, node: node}, node: node}
}

func (q *query) openRoot(node *plan.Node) *operator {
	root := q.open(node)
	root.isRoot = true
	q.passing.query = q
	return root
}

// input opens one of the node's inputs.
func (o *operator) input(i int) types.Reader {
	input := o.query.open(o.node.Inputs[i])
	input.wanted = o.wanted
	o.opened = append(o.opened, input)
	return input
}

// start has a case for every kind of node that a batch plan can have. A test holds it to that.
func (o *operator) start() (iterator, error) {
	switch n := o.node; {
	case n.Scan != nil, n.Source != nil, n.Exchange != nil:
		reader, err := o.openScan()
		if err != nil {
			return nil, err
		}
		o.opened = append(o.opened, reader)
		return reader.Next, nil
	case n.Values != nil:
		return o.values(), nil
	case n.Filter != nil:
		return o.filter()
	case n.Project != nil:
		return o.project()
	case n.ProjectSet != nil:
		return o.projectSet()
	case n.Union != nil:
		return o.union(), nil
	case n.Aggregate != nil:
		return o.aggregate()
	case n.Join != nil:
		return o.join()
	case n.TopN != nil:
		return o.topN()
	case n.Sort != nil:
		return o.sort()
	case n.Window != nil:
		return o.window()
	case n.Recursive != nil:
		return o.recursive(), nil
	case n.WorkTable != nil:
		return replay(o.query.workTables[n.WorkTable.Table]), nil
	default:
		return nil, sqlerr.New(sqlerr.InternalError, "plan node %d cannot run in a batch query", n.ID)
	}
}

// Next returns the next rows, or nil at the end.
func (o *operator) Next() (*types.Chunk, error) {
	if o.query.stats == nil {
		return o.nextRows()
	}
	began := o.query.clock()
	chunk, err := o.nextRows()
	stats := o.query.stats[o.node.ID]
	stats.Time += o.query.clock() - began
	if chunk != nil {
		stats.Rows += int64(chunk.Rows)
	}
	o.query.stats[o.node.ID] = stats
	return chunk, err
}

// nextRows skips chunks without rows, and closes the operator at its end or its first error.
func (o *operator) nextRows() (*types.Chunk, error) {
	chunk, err := o.nextNonEmpty()
	if chunk != nil && err == nil {
		err = o.query.noteChunk(chunk)
	}
	if chunk == nil || err != nil {
		o.Close()
		return nil, err
	}
	return chunk, nil
}

func (o *operator) nextNonEmpty() (_ *types.Chunk, err error) {
	if o.next == nil {
		o.next, err = o.start()
		if err != nil {
			return nil, err
		}
	}
	for {
		if err := o.query.interrupted(); err != nil {
			return nil, err
		}
		if chunk, err := o.next(); chunk == nil || err != nil || chunk.Rows > 0 {
			return chunk, err
		}
	}
}

// Close releases the operator's inputs and memory. It may be called again.
func (o *operator) Close() {
	for _, reader := range o.opened {
		reader.Close()
	}
	o.claim.Close()
	if o.isRoot {
		o.query.passing.Close()
	}
	o.opened = nil
	o.next = replay(nil)
}

func (q *query) interrupted() error {
	if q.ctx.Interrupted == nil {
		return nil
	}
	return q.ctx.Interrupted()
}

// each visits an iterator's chunks.
func each(next iterator, visit func(*types.Chunk) error) error {
	for {
		chunk, err := next()
		if chunk == nil || err != nil {
			return err
		}
		if err := visit(chunk); err != nil {
			return err
		}
	}
}

// replay yields the given chunks.
func replay(chunks []*types.Chunk) iterator {
	return func() (chunk *types.Chunk, _ error) {
		if len(chunks) > 0 {
			chunk = chunks[0]
			chunks = chunks[1:]
		}
		return chunk, nil
	}
}

// inTurn yields the rows of each iterator that open returns, until that is nil.
func inTurn(open func() (iterator, error)) iterator {
	var current iterator
	return func() (chunk *types.Chunk, err error) {
		if current == nil {
			current, err = open()
			if current == nil || err != nil {
				return nil, err
			}
		}
		chunk, err = current()
		if chunk == nil && err == nil {
			current = nil
			chunk = &types.Chunk{}
		}
		return chunk, err
	}
}

// mapChunks transforms each chunk of an iterator.
func mapChunks(input iterator, transform func(*types.Chunk) (*types.Chunk, error)) iterator {
	return func() (*types.Chunk, error) {
		chunk, err := input()
		if chunk == nil || err != nil {
			return nil, err
		}
		return transform(chunk)
	}
}

// firstError returns the error that ended an evaluation, or else that of its first failed row.
func firstError(failed []expr.RowError, err error) error {
	if err == nil && len(failed) > 0 {
		return failed[0].Err
	}
	return err
}
