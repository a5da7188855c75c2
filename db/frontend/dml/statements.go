package dml

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Run runs INSERT, UPDATE, DELETE, MERGE or a query that has writes in its WITH clause.
func (wr *Writer) Run(st *query.Statement, params []types.Datum, lone bool) (r *result.Result, err error) {
	var done effect
	err = wr.write(lone, func(sc *scope.Scope) (_ effect, err error) {
		done, r, err = runOnce(sc, st, params, lone)
		return done, err
	})
	wroteNothing := len(done.writes) == 0
	// A client that is told "0 rows" has nothing to commit, and may act at once on what another has written.
	if err == nil && wroteNothing {
		err = wr.caller.Locks.AwaitAdmitted(wr.caller.Cancel)
	}
	if err != nil {
		return nil, err
	}
	if m := done.sole; lone && m != nil && !wroteNothing && canBeLate(m.Table) {
		r = wr.recount(m, r, wr.committedWatermark(done.writes[0]))
	}
	wr.warnOfLate(done.writes, lone)
	r.Rows = wr.caller.Txn.Writes.Space.Hold(r.Rows)
	return r, nil
}

// recount returns the result of a committed statement, given the watermark that it met. The commit stands
// whatever happens, so if that fails it warns, and returns the result that it was given.
func (wr *Writer) recount(m *mutation, counted *result.Result, watermark *int64) *result.Result {
	r, err := m.result(counted.Columns, watermark)
	if err != nil {
		wr.caller.Warn(sqlerr.New(sqlerr.Warning, "stopped counting late rows: %v", err))
		return counted
	}
	return r
}

// runOnce works out what a statement writes and returns.
func runOnce(sc *scope.Scope, st *query.Statement, params []types.Datum, lone bool) (effect, *result.Result, error) {
	p, err := query.PlanStatement(sc, st)
	switch {
	case err != nil:
		return effect{}, nil, err
	case st.Prepared && !result.SameColumns(st.Columns, p.Columns):
		return effect{}, nil, result.ErrTypeChanged
	case p.Bound.Stages != nil:
		return runStages(sc, p, params, lone)
	}
	m, err := mutateByPlan(sc, p, params, lone)
	err = redactRow(sc, p.Bound.Write.Table, err)
	if m == nil {
		return effect{}, nil, err
	}
	e := m.effect()
	e.sole = m
	if err != nil {
		return e, nil, err
	}
	r, err := m.result(p.Columns, m.knownWatermark())
	return e, r, err
}

// result returns what the statement tells its client, if the rows behind a watermark are late.
func (m *mutation) result(columns []types.Field, watermark *int64) (*result.Result, error) {
	rows, returned, err := m.stored(watermark)
	return &result.Result{Tag: commandTag(m.Command(), rows), Columns: columns, Ctx: m.ctx, Rows: returned.Read(nil)}, err
}

func commandTag(command string, rows int64) string {
	if command == "INSERT" {
		command += " 0" // where PostgreSQL once gave the new row's OID
	}
	return result.CountedTag(command, rows)
}

// mutateByPlan runs a planned statement's query, and turns its rows into checked changes.
func mutateByPlan(sc *scope.Scope, p *query.Plan, params []types.Datum, lone bool) (*mutation, error) {
	if err := sc.Caller.CheckMayChange(p.Bound.Write.Table, p.Bound.Write.Command()); err != nil {
		return nil, err
	}
	read, err := query.NewExecution(sc, p, params, lone)
	if err != nil {
		return nil, err
	}
	m, err := newMutation(sc, read.Ctx, p.Bound.Write)
	if err != nil {
		return nil, err
	}
	defer m.upsert.close()
	m.read = read
	rows, err := read.Run()
	if err != nil {
		return nil, err
	}
	if err := result.ForEach(rows, m.apply); err != nil {
		return nil, err
	}
	return m, m.checkKeys()
}

// redactRow readies a constraint's error for the user. It names the table's schema, and takes out the quoted
// row unless the user may read the table.
func redactRow(sc *scope.Scope, table *catalog.Relation, err error) error {
	if err == nil || sqlerr.From(err).Subject.Table == "" {
		return err
	}
	shown := *sqlerr.From(err)
	shown.Subject.Schema = sc.Catalog.Schema(table.Schema).Name
	if !sc.Rights.Has(table.ID, catalog.Select) {
		shown.Detail = ""
	}
	return &shown
}

// InitialRows runs the query of CREATE TABLE AS. It returns the writes that fill the new table, and
// their number of rows.
func InitialRows(sc *scope.Scope, table *catalog.Relation, q *logical.Query, lone bool) ([]client.Write, int64, error) {
	p, err := query.PlanBound(sc, &bind.Bound{Query: q, Write: &bind.Write{Kind: bind.Insert, Table: table}})
	if err != nil {
		return nil, 0, err
	}
	m, err := mutateByPlan(sc, p, nil, lone)
	if err == nil && table.Conflict.Action == catalog.Refuse {
		err = m.checkArrivals(true, nil)
	}
	if err != nil {
		return nil, 0, err
	}
	writes := m.writes()
	// Nobody else can have written to the table, so the leader need not know its keys.
	if m.written.Spilled() && table.Conflict.Action != catalog.NoConflict {
		writes[0].Unlisted = true
	}
	return writes, m.rows, nil
}
