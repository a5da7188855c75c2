package dml

import (
	"cmp"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var errMergedTwice = sqlerr.New(sqlerr.CardinalityViolation, "MERGE command cannot affect row a second time").
	WithHint("Ensure that not more than one source row matches any one target row.")

// staged is one run of a statement that has several stages. Each write among them is a mutation like any other.
//
// No stage's query sees another's writes, but its constraints do. A row changes at most once: a later UPDATE or
// DELETE passes over it, while MERGE and ON CONFLICT DO UPDATE fail.
type staged struct {
	scope *scope.Scope
	read  *query.Execution
	// results holds the rows that the stages pass on.
	results query.Results
	// effect is that of the stages so far, and rows counts for the command tag.
	effect effect
	rows   int64
	// shown counts the leading writes of the effect that are in the transaction, for later stages' checks to see.
	shown int
	// touched has the keys of the rows that the stages have changed, by table. It covers the first noted writes.
	touched map[catalog.ID]*spill.Map
	noted   int
}

// runStages works out what such a statement writes and returns. As a mutation does, it returns its effect
// along with a unique violation.
func runStages(sc *scope.Scope, p *query.Plan, params []types.Datum, lone bool) (effect, *result.Result, error) {
	for _, w := range p.Bound.Writes() {
		if err := sc.Caller.CheckMayChange(w.Table, p.Bound.Command); err != nil {
			return effect{}, nil, err
		}
	}
	read, err := query.NewExecution(sc, p, params, lone)
	if err != nil {
		return effect{}, nil, err
	}
	s := &staged{scope: sc, read: read, results: query.Results{}, effect: effect{basis: read.From}}
	s.touched = map[catalog.ID]*spill.Map{}
	defer func() {
		for _, w := range p.Bound.Writes() {
			s.touched[w.Table.ID].Close()
		}
	}()
	err = sc.Caller.Txn.Writes.Temporarily(func() (err error) {
		for i := 0; err == nil && i < len(p.Bound.Stages); i++ {
			err = s.run(p.Bound.Stages[i], read.Stage(i, s.results))
		}
		return err
	})
	if err != nil {
		return s.effect, nil, err
	}
	r := &result.Result{Tag: commandTag(p.Bound.Command, s.rows), Columns: p.Columns, Ctx: read.Ctx, Rows: result.Chunks()}
	if p.Bound.Result != nil {
		r.Rows = s.results[p.Bound.Result.ID].Read(nil)
	}
	if p.Bound.Command == "SELECT" {
		r.Tag, r.Counted = p.Bound.Command, true
	}
	return s.effect, r, nil
}

func (s *staged) run(stage *bind.Stage, read *query.Execution) error {
	if stage.ForEach != nil {
		return redactRow(s.scope, stage.Write.Table, s.writeRowByRow(stage, read))
	}
	if stage.Write != nil {
		return redactRow(s.scope, stage.Write.Table, s.write(stage, read))
	}
	rows, err := read.Run()
	if err != nil {
		return err
	}
	return result.ForEach(rows, func(c *types.Chunk) error { return s.keep(stage, c) })
}

// keep adds rows to a stage's result.
func (s *staged) keep(stage *bind.Stage, c *types.Chunk) error {
	rows := s.results[stage.Result.ID]
	err := rows.Add(s.scope.Space(), c)
	s.results[stage.Result.ID] = rows
	return cmp.Or(err, s.scope.Caller.Cancel.Err())
}

func (s *staged) write(stage *bind.Stage, read *query.Execution) error {
	m, err := newMutation(s.scope, read.Ctx, stage.Write)
	if err != nil {
		return err
	}
	defer m.upsert.close()
	m.read = read
	if stage.Write.ConflictStage() != nil {
		m.upsert.stage = read.RunConflict
	}
	rows, err := read.Run()
	if err != nil {
		return err
	}
	var touched *spill.Map
	err = result.ForEach(rows, func(c *types.Chunk) (err error) {
		if touched == nil {
			touched, err = s.catchUp(m)
		}
		if err == nil && m.Kind != bind.Insert {
			c, err = m.untouched(c, touched)
		}
		if err != nil || c.Rows == 0 {
			return err
		}
		return m.apply(c)
	})
	if err == nil && m.upsert != nil {
		err = m.refuseReplacing(touched)
	}
	if err != nil {
		return err
	}
	err = m.checkKeys()
	s.effect.add(m.effect())
	if err != nil {
		return err
	}
	count, returned, err := m.stored(m.knownWatermark())
	if stage.Counted {
		s.rows += count
	}
	if err != nil {
		return err
	}
	return returned.Each(func(c *types.Chunk) error { return s.keep(stage, c) })
}

// writeRowByRow runs a write once for each row of an earlier result. Each run's query sees what the others wrote.
func (s *staged) writeRowByRow(stage *bind.Stage, read *query.Execution) error {
	return s.results[stage.ForEach.ID].Each(func(c *types.Chunk) error {
		for row := range c.Rows {
			s.results[stage.ForEach.ID] = spill.ListOf(c.Take([]int32{int32(row)}))
			if err := s.show(); err != nil {
				return err
			}
			if err := s.write(stage, read.WithAllPresentWrites()); err != nil {
				return err
			}
		}
		return nil
	})
}

// show adds the writes of the stages so far to the transaction, until the statement ends.
func (s *staged) show() error {
	unshown := s.effect.writes[s.shown:]
	s.shown = len(s.effect.writes)
	return s.scope.Caller.Txn.Writes.Add(unshown)
}

// catchUp has a mutation's checks see what earlier stages have written to its table, and returns those rows' keys.
func (s *staged) catchUp(m *mutation) (*spill.Map, error) {
	var key []byte
	for _, w := range s.effect.writes[s.noted:] {
		keys := s.touchedOf(w.Table)
		err := w.Rows().Each(func(c *types.Chunk) (err error) {
			for row := 0; err == nil && row < c.Rows; row++ {
				key = txn.AppendRowKey(key[:0], w.Table, c, row)
				err = keys.Add(key, nil)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	s.noted = len(s.effect.writes)
	touched := s.touchedOf(m.Table)
	if touched.Empty() {
		return touched, nil
	}
	err := s.show()
	m.read = m.read.WithPresentWrites(m.Table.ID)
	return touched, err
}

func (s *staged) touchedOf(table *catalog.Relation) *spill.Map {
	if s.touched[table.ID] == nil {
		s.touched[table.ID] = s.scope.Space().NewMap()
	}
	return s.touched[table.ID]
}

// untouched returns the rows to update or delete that the statement has not changed yet, and notes their keys.
func (m *mutation) untouched(c *types.Chunk, touched *spill.Map) (*types.Chunk, error) {
	var fresh []int32
	var key []byte
	for row := range c.Rows {
		key = txn.AppendRowKey(key[:0], m.Table, c, row)
		switch wasFree, err := touched.Take(key); {
		case err != nil:
			return nil, err
		case wasFree:
			fresh = append(fresh, int32(row))
		case m.Merges:
			return nil, errMergedTwice
		}
	}
	if len(fresh) == c.Rows {
		return c, nil
	}
	return c.Take(fresh), nil
}

// refuseReplacing fails if the mutation has updated a row that had one of some keys.
func (m *mutation) refuseReplacing(keys *spill.Map) error {
	if keys.Empty() {
		return nil
	}
	return m.before.Each(func(old *types.Chunk) error {
		for row := range old.Rows {
			if touched, err := keys.Has(txn.AppendRowKey(nil, m.Table, old, row)); touched || err != nil {
				return cmp.Or(err, error(errAffectedTwice))
			}
		}
		return nil
	})
}

// add makes another effect, on the same snapshot, a part of this one.
func (e *effect) add(other effect) {
	e.writes = append(e.writes, other.writes...)
	e.targets = append(e.targets, other.targets...)
	e.skipped = append(e.skipped, other.skipped...)
	e.inTheWay = append(e.inTheWay, other.inTheWay...)
	e.refused = append(e.refused, other.refused...)
}
