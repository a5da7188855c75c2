package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// This file refuses the queries that a job cannot maintain incrementally, such as WITH RECURSIVE, a scan of a
// system relation, or SELECT random() FROM t.

const inJob = "in a materialized view, index or sink"

// checkMaintainable refuses the operators that a job cannot keep current.
func (p *planner) checkMaintainable(n logical.Node) {
	if p.job == nil {
		return
	}
	switch n := n.(type) {
	case *logical.Recursive:
		refuse(sqlerr.Unsupported("WITH RECURSIVE %s", inJob))
	case *logical.Scan:
		if n.Relation.IsComputed() {
			refuse(sqlerr.Unsupported("reading the system relation or sequence %q %s", n.Relation.Name, inJob))
		}
	case *logical.ProjectSet:
		for _, e := range n.Calls {
			p.checkAndParameterize(e)
		}
	case *logical.TopN:
		if limit, _ := constantInt(p.translateConstant(n.Limit)); limit < 0 {
			refuse(sqlerr.New(sqlerr.InvalidRowCountInLimit, "LIMIT must not be negative"))
		}
		if offset, _ := constantInt(p.translateConstant(n.Offset)); offset < 0 {
			refuse(sqlerr.New(sqlerr.InvalidRowCountInOffset, "OFFSET must not be negative"))
		}
	}
}

// checkRepeatable refuses, in a job, an expression that might give a row's retraction
// another value than it gave the row.
func (p *planner) checkRepeatable(e *expr.Expr) {
	varies := func(e *expr.Expr) bool { return e.Volatility() >= expr.Stable }
	if p.job == nil || !varies(e) {
		return
	}
	// Name the innermost call that is to blame.
	for i := slices.IndexFunc(e.Args, varies); i >= 0; i = slices.IndexFunc(e.Args, varies) {
		e = e.Args[i]
	}
	refuse(sqlerr.Unsupported("%s %s", e.Format(func(c int) string { return p.query.Columns[c].Name }), inJob).
		WithDetail("Its value can change while the rows stay the same.").
		WithHint("Store the value in a table, or apply it when reading."))
}
