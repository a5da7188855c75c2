package stream

import (
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Pipeline runs the operators of one fragment for one actor. It is not safe for concurrent use,
// and after an error it must be replaced by a new one, which resumes from committed state.
type Pipeline struct {
	host   Host
	leaves map[int]consumer
	// stages has the stateful operators, inputs before those that read them.
	stages   []*stage
	progress *progress
	clock    clock
}

// consumer takes a chunk of at least one row.
type consumer = func(*types.Chunk) error

// operator turns changes to its inputs into changes to its output.
type operator interface {
	push(input int, c *types.Chunk) error
}

// stateful is an operator that remembers rows.
type stateful interface {
	// flush emits what was held back and writes what is dirty. It may come between any two pushes: see stage.
	flush() error
	// shrink follows a flush. It reclaims deleted entries once there are many, and evicts about
	// the given share of the others, as far as they are committed.
	shrink(share float64)
	memoryBytes() int64
}

// A pipeline asks each operator whether it is stateful, so one that lacked a method would silently
// never be flushed. This list makes that a compile error.
var _ = []stateful{
	(*aggregate)(nil), (*join)(nil), (*temporalJoin)(nil), (*topN)(nil), (*window)(nil),
	(*hold)(nil), (*sessions)(nil), (*clockFilter)(nil), (*series)(nil), (*rangeJoin)(nil),
	(*tableRows)(nil), (*viewRows)(nil), (*countedRows)(nil), (*keyedRows)(nil),
}

// NewPipeline builds the operators under root, whose output goes to out. The caller feeds the
// leaves: Scan, Source, Writes, Values and Exchange nodes.
func NewPipeline(root *plan.Node, host Host, out func(*types.Chunk) error) (*Pipeline, error) {
	p := &Pipeline{host: host, leaves: map[int]consumer{}, progress: newProgress(root)}
	if err := p.build(p.progress, out); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Pipeline) build(at *progress, out consumer) error {
	n := at.node
	if n.Scan != nil || n.Source != nil || n.Writes != nil || n.Values != nil || n.Exchange != nil {
		p.leaves[n.ID] = out
		return nil
	}
	s := &stage{Host: p.host, pipeline: p, at: at}
	op, err := newOperator(operatorContext{node: n, host: s, stage: s, out: out, progress: at, clock: &p.clock})
	if err != nil {
		return err
	}
	s.op, _ = op.(stateful)
	// A relation's changes are netted over the whole checkpoint, so a Materialize spills them instead.
	mayFlushEarly := s.op != nil && n.Materialize == nil
	for i, input := range at.inputs {
		push := func(c *types.Chunk) error {
			if err := op.push(i, c); err != nil || !mayFlushEarly {
				return err
			}
			return s.took(c)
		}
		if err := p.build(input, push); err != nil {
			return err
		}
	}
	if s.op != nil {
		p.stages = append(p.stages, s)
	}
	return nil
}

// newOperator has a case for every kind of node but the leaves. A test holds it to that.
func newOperator(ctx operatorContext) (operator, error) {
	switch n := ctx.node; {
	case n.Filter != nil:
		return newFilter(ctx)
	case n.Project != nil:
		return newProject(ctx)
	case n.ProjectSet != nil:
		return newProjectSet(ctx)
	case n.Union != nil, n.Sink != nil:
		return union{ctx}, nil
	case n.Negate != nil:
		return negate{ctx}, nil
	case n.Aggregate != nil:
		return newAggregate(ctx)
	case n.Sessions != nil:
		return newSessions(ctx), nil
	case n.ClockFilter != nil:
		return newClockFilter(ctx)
	case n.Series != nil:
		return newSeries(ctx)
	case n.Latest != nil:
		return newLatest(ctx), nil
	case n.Hold != nil:
		return newHold(ctx), nil
	case n.Join != nil && n.Join.Temporal:
		return newTemporalJoin(ctx)
	case n.Join != nil && n.Join.Range != nil:
		return newRangeJoin(ctx)
	case n.Join != nil:
		return newJoin(ctx)
	case n.TopN != nil:
		return newTopN(ctx)
	case n.Window != nil:
		return newWindow(ctx)
	case n.Materialize != nil:
		return newMaterialize(ctx), nil
	case n.Recursive != nil, n.WorkTable != nil:
		return nil, sqlerr.Unsupported("WITH RECURSIVE in a streaming query")
	case n.Sort != nil:
		return nil, sqlerr.Unsupported("sorting in a streaming query")
	default:
		return nil, sqlerr.New(sqlerr.InternalError, "plan node %d has no incremental operator", n.ID)
	}
}

// Push feeds rows to the leaf with the given node ID.
func (p *Pipeline) Push(leaf int, c *types.Chunk) error {
	consume, ok := p.leaves[leaf]
	if !ok {
		invariant.Failf("stream: node %d is not a leaf of this pipeline", leaf)
	}
	if c.Rows == 0 {
		return nil
	}
	return consume(c)
}

// Flush ends a checkpoint: operators emit what they held back and write their dirty state.
// Host.Checkpoint must rise before the next Push or Flush.
func (p *Pipeline) Flush() error {
	p.progress.derive(p.host.Eval())
	for _, s := range p.stages {
		if err := s.endCheckpoint(); err != nil {
			return err
		}
	}
	p.clock.was = p.clock.now
	return nil
}

// MemoryBytes returns the counted size of the cached state.
func (p *Pipeline) MemoryBytes() int64 {
	var total int64
	for _, s := range p.stages {
		total += s.op.memoryBytes()
	}
	return total
}

// leastEvictedShare keeps evictions rare, since each copies the entries that stay.
const leastEvictedShare = 0.5

// Evict drops the least recently used state until MemoryBytes is at most targetBytes, or only
// uncommitted entries are left. No Push may have come since the last Flush.
func (p *Pipeline) Evict(targetBytes int64) {
	for floor := leastEvictedShare; floor <= 1; floor *= 2 {
		total := p.MemoryBytes()
		if total <= max(targetBytes, 0) {
			return
		}
		excess := 1 - float64(targetBytes)/float64(total)
		share := min(max(excess, floor), 1)
		for _, s := range p.stages {
			s.op.shrink(share)
		}
		if share == 1 {
			return
		}
	}
}
