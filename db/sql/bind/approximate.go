package bind

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/refusal"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// approximateCount binds approx_count_distinct(x) as an estimate from the number of distinct cells
// that the values of x fall in. See builtin/sketch.go.
func (b *binder) approximateCount(s *scope, n *pg.FuncCall) *expr.Expr {
	if n.Over != nil {
		panic(refusal.Unsupported(n.Location, "approx_count_distinct as a window function"))
	}
	args := b.arguments(s, n)
	if len(args) != 1 || n.AggWithinGroup {
		panic(refusal.Refusal{Err: sqlerr.From(expr.UndefinedCall("approx_count_distinct", args)).At(n.Location)})
	}
	requireDistinguishable(args, n.Location)
	count := &pg.FuncCall{Funcname: []*pg.Node{pg.MakeStrNode("count")}, AggDistinct: true, AggFilter: n.AggFilter, Location: n.Location}
	cells := b.aggregateOf(s, count, []*expr.Expr{b.call(n.Location, "sketch cell", args[0])})
	return b.call(n.Location, "sketch estimate", cells)
}
