package frontend

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

var commands = [...]string{bind.Insert: "INSERT", bind.Update: "UPDATE", bind.Delete: "DELETE"}

// guarded reports whether a write depends on the rows that it replaces.
func guarded(w *bind.Write) bool {
	return w.Kind != bind.Insert || w.OnConflict != nil || w.NewKeysOnly
}

func (s *Session) dml(st *Statement, params []types.Datum, lone bool) (*result, error) {
	var m *mutation
	err := s.write(lone, func(sc *scope) (_ []client.Write, _ *snapshot, err error) {
		m, err = sc.mutate(st, params, lone)
		if err != nil {
			return nil, nil, err
		}
		return m.writes(), m.read.from, nil
	})
	if err != nil {
		return nil, err
	}
	tag := commands[m.Kind]
	if m.Kind == bind.Insert {
		tag += " 0"
	}
	return &result{tag: countedTag(tag, m.rows), columns: m.read.plan.columns, ctx: m.ctx, rows: &chunkList{m.returned}}, nil
}

// mutate works out what a DML statement writes.
func (sc *scope) mutate(st *Statement, params []types.Datum, lone bool) (*mutation, error) {
	p, err := sc.planStatement(st)
	if err != nil {
		return nil, err
	}
	if st.prepared && !sameColumns(st.Columns, p.columns) {
		return nil, errResultChanged
	}
	m, err := sc.mutateBy(p, params, lone)
	return m, sc.withoutRows(p.bound.Write.Table, err)
}

func (sc *scope) mutateBy(p *queryPlan, params []types.Datum, lone bool) (*mutation, error) {
	if err := sc.session.checkWritable(commands[p.bound.Write.Kind]); err != nil {
		return nil, err
	}
	read, err := sc.read(p, params, lone)
	if err != nil {
		return nil, err
	}
	m, err := newMutation(sc.session, read.ctx, p.bound.Write)
	if err != nil {
		return nil, err
	}
	m.read = read
	rows, err := read.run()
	if err != nil {
		return nil, err
	}
	if err := forEach(rows, m.apply); err != nil {
		return nil, err
	}
	return m, m.checkKeys()
}

// truncate deletes every row, so that views and transactions see it as they do any write.
func (s *Session) truncate(n *pg.TruncateStmt, lone bool) error {
	return s.write(lone, func(sc *scope) (writes []client.Write, basis *snapshot, err error) {
		// The tables are read one after another, so the epoch must already cover them all.
		if err := sc.snapshot.Pin(s.cancel); err != nil {
			return nil, nil, err
		}
		for _, table := range n.Relations {
			if _, err := sc.findAs(parse.Table, nameOf(table.GetRangeVar())); err != nil {
				return nil, nil, err
			}
			deletion := &pg.Node{Node: &pg.Node_DeleteStmt{DeleteStmt: &pg.DeleteStmt{Relation: table.GetRangeVar()}}}
			m, err := sc.mutate(&Statement{parsed: &parse.Postgres{Node: deletion}, truncates: true}, nil, lone)
			if err != nil {
				return nil, nil, err
			}
			writes, basis = append(writes, m.writes()...), s.txn.older(basis, m.read.from)
		}
		return writes, basis, nil
	})
}

func nameOf(r *pg.RangeVar) parse.Name {
	return parse.Name{Database: r.Catalogname, Schema: r.Schemaname, Name: r.Relname, Location: r.Location}
}
