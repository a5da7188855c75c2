package stream

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// filter passes on the changes whose row meets the condition. A row that fails it does not.
// It has no state.
type filter struct {
	site
	condition *expr.Program
	text      string
	kept      []int32
}

func newFilter(s site) (*filter, error) {
	condition, err := expr.Compile(s.node.Filter.Condition)
	if err != nil {
		return nil, err
	}
	return &filter{site: s, condition: condition, text: s.describe(s.node.Filter.Condition)}, nil
}

func (f *filter) push(_ int, c *types.Chunk) error {
	kept, failed, err := f.condition.Filter(f.host.Eval(), c, f.kept[:0])
	if err != nil {
		return err
	}
	f.kept = kept
	f.failRows(f.text, c, failed)
	return f.emitRows(c, kept)
}
