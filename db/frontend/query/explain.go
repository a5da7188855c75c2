package query

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Explain returns the lines of EXPLAIN for a query or DML statement.
func Explain(sc *scope.Scope, st *Statement, params []types.Datum, analyze, lone bool) ([]string, error) {
	p, err := PlanStatement(sc, st)
	switch {
	case err != nil:
		return nil, err
	case analyze && (p.Bound.Write != nil || p.stages != nil):
		return nil, sqlerr.Unsupported("EXPLAIN ANALYZE of a statement that writes")
	case analyze:
		return explainAnalyze(sc, p, params, lone)
	case p.stages == nil:
		return p.explain(sc), nil
	}
	var lines []string
	for i, stage := range p.stages {
		heading := fmt.Sprintf("Stage %d", i+1)
		if kept := p.Bound.Stages[i].Result; kept != nil {
			heading += ", kept as " + kept.Name
		}
		lines = append(lines, under(heading, stage.explain(sc))...)
	}
	return lines, nil
}

func (p *Plan) explain(sc *scope.Scope) []string {
	relation := func(id catalog.ID) *catalog.Relation { return p.relation(sc, id) }
	lines := plan.Explain(p.root, relation, func(*plan.Node) string { return "" })
	if w := p.Bound.Write; w != nil {
		return under(w.Command()+" on "+sc.Names.RelationName(w.Table), lines)
	}
	return lines
}

// under indents lines below a heading.
func under(heading string, lines []string) []string {
	all := []string{heading}
	for _, line := range lines {
		all = append(all, "  "+line)
	}
	return all
}

// explainAnalyze runs a query, and returns its plan with the rows and the time of each operator.
func explainAnalyze(sc *scope.Scope, p *Plan, params []types.Datum, lone bool) ([]string, error) {
	read, err := NewExecution(sc, p, params, lone)
	if err != nil {
		return nil, err
	}
	clock := sc.Caller.Env.Monotonic
	start := clock()
	stats, err := batch.Analyze(p.root, read.Ctx, read, clock)
	if err != nil {
		return nil, err
	}
	elapsed := clock() - start
	lines := plan.Explain(p.root, sc.Names.RelationByID, func(n *plan.Node) string {
		if p.Bound.Query.HidesRows && n != p.root {
			return "" // the figures of any other operator may depend on the hidden rows
		}
		return fmt.Sprintf("rows=%d time=%s", stats[n.ID].Rows, milliseconds(stats[n.ID].Time))
	})
	return append(lines, "Execution Time: "+milliseconds(elapsed)), nil
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1000) }
