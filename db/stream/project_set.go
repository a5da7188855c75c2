package stream

import (
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// projectSet maps each change to the same change of every row that its set-returning calls
// yield. A row that fails yields nothing. It has no state.
type projectSet struct {
	site
	calls *expr.SetProgram
	text  string
}

func newProjectSet(s site) (*projectSet, error) {
	calls, err := expr.CompileSets(s.node.ProjectSet.Calls)
	if err != nil {
		return nil, err
	}
	var texts []string
	for _, call := range s.node.ProjectSet.Calls {
		texts = append(texts, s.describe(call))
	}
	return &projectSet{site: s, calls: calls, text: strings.Join(texts, ", ")}, nil
}

func (p *projectSet) push(_ int, c *types.Chunk) error {
	failed, err := p.calls.Expand(p.host.Eval(), c, func(rows []int32, columns []*types.Vector) error {
		if err := p.interrupted(); err != nil {
			return err
		}
		out := c.Take(rows)
		out.Columns = append(out.Columns, columns...)
		return p.emit(out)
	})
	if err != nil {
		return err
	}
	p.failRows(p.text, c, failed)
	return nil
}
