package stream

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// project maps each change to the same change of the computed row. A failed expression yields
// NULL, except that a source's row is rejected at its first failure. It has no state.
type project struct {
	site
	programs []*expr.Program
	texts    []string
}

func newProject(s site) (*project, error) {
	p := &project{site: s}
	for _, e := range s.node.Project.Exprs {
		program, err := expr.Compile(e)
		if err != nil {
			return nil, err
		}
		p.programs = append(p.programs, program)
		p.texts = append(p.texts, s.describe(e))
	}
	return p, nil
}

func (p *project) push(_ int, c *types.Chunk) error {
	out := &types.Chunk{Rows: c.Rows, Ops: c.Ops, Columns: make([]*types.Vector, len(p.programs))}
	var rejected types.Bitmap
	var allowance expr.Allowance
	for i, program := range p.programs {
		column, failed, err := allowance.Eval(program, p.host.Eval(), c)
		if err != nil {
			return err
		}
		out.Columns[i] = column
		for _, failure := range failed {
			if rejected.Has(failure.Row) {
				continue
			}
			p.fail(p.texts[i], c, failure, c.Op(failure.Row).Weight())
			if p.node.FromSource {
				rejected.Add(failure.Row)
			}
		}
	}
	if rejected == nil {
		return p.emit(out)
	}
	return p.emitRows(out, rowsWhere(nil, c.Rows, func(row int) bool { return !rejected.Has(row) }))
}
