package frontend

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func (s *Session) explain(st *Statement, n *parse.Explain, params []types.Datum, lone bool) (r *result, err error) {
	if execute := node(n.Statement).GetExecuteStmt(); execute != nil {
		st, params, err = s.arguments(execute)
		if err != nil {
			return nil, err
		}
	}
	var lines []string
	err = s.inScope(func(sc *scope) (err error) {
		if plannedNode(st.parsed) == nil {
			lines, err = sc.explainJob(n)
		} else {
			lines, err = sc.explainQuery(st, params, n.Analyze, lone)
		}
		return err
	})
	rows := make([][]string, len(lines))
	for i, line := range lines {
		rows[i] = []string{line}
	}
	return textResult("EXPLAIN", showColumns(n), rows), err
}

func (sc *scope) explainQuery(st *Statement, params []types.Datum, analyze, lone bool) ([]string, error) {
	p, err := sc.planStatement(st)
	switch {
	case err != nil:
		return nil, err
	case analyze && p.bound.Write != nil:
		return nil, sqlerr.Unsupported("EXPLAIN ANALYZE of %s", commands[p.bound.Write.Kind])
	case analyze:
		return sc.analyze(p, params, lone)
	}
	lines := plan.Explain(p.root, sc.RelationByID, func(*plan.Node) string { return "" })
	if w := p.bound.Write; w != nil {
		for i := range lines {
			lines[i] = "  " + lines[i]
		}
		lines = append([]string{commands[w.Kind] + " on " + sc.RelationName(w.Table)}, lines...)
	}
	return lines, nil
}

func (sc *scope) analyze(p *queryPlan, params []types.Datum, lone bool) ([]string, error) {
	read, err := sc.read(p, params, lone)
	if err != nil {
		return nil, err
	}
	clock := sc.session.env.Monotonic
	start := clock()
	stats, err := batch.Analyze(p.root, read.ctx, read, clock)
	if err != nil {
		return nil, err
	}
	elapsed := clock() - start
	lines := plan.Explain(p.root, sc.RelationByID, func(n *plan.Node) string {
		return fmt.Sprintf("rows=%d time=%s", stats[n.ID].Rows, milliseconds(stats[n.ID].Time))
	})
	return append(lines, "Execution Time: "+milliseconds(elapsed)), nil
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1000) }

// explainJob drafts a CREATE statement, and shows the job that it would start.
func (sc *scope) explainJob(n *parse.Explain) ([]string, error) {
	command, write := definition(n.Statement)
	switch {
	case write == nil:
		return nil, sqlerr.Unsupported("EXPLAIN of this statement")
	case n.Analyze:
		return nil, sqlerr.Unsupported("EXPLAIN ANALYZE of %s", command)
	}
	d := &draft{scope: sc}
	if err := write(d); err != nil {
		return nil, err
	}
	if len(d.jobs) == 0 {
		return []string{command + " starts no job"}, nil
	}
	return plan.ExplainJob(d.jobs[0].Plan, func(id catalog.ID) *catalog.Relation {
		if d.created != nil && id == d.created.ID {
			return d.created
		}
		return sc.RelationByID(id)
	}), nil
}
