package frontend

import (
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// maxReplayBytes is small because the rows ride in the catalog until the job has taken them.
	maxReplayBytes = 8 << 20
	replayPoll     = 100 * time.Millisecond
)

// replayFields are the columns of freshet.rejected_rows that REPLAY's expressions can read.
var replayFields = []types.Field{
	{Name: "source", Type: types.Text}, {Name: "split", Type: types.Text}, {Name: "position", Type: types.Int64},
	{Name: "payload", Type: types.Bytea}, {Name: "reason", Type: types.Text}, {Name: "rejected_at", Type: types.Timestamptz},
}

// replayRejected has a job take its rejected messages again, and waits until it has.
func (s *Session) replayRejected(n *parse.Alter, action parse.ReplayRejected) (*result, error) {
	command := "ALTER " + string(n.Object)
	var job *catalog.Relation
	err := s.define(command, func(d *draft) (err error) {
		job, err = d.editNamed(n.Object, n.Name)
		if err != nil {
			return d.skip(n.IfExists, err, sqlerr.UndefinedTable)
		}
		return d.draftReplay(job, action)
	})
	if err != nil || job == nil || job.Replay == nil {
		return done(command, err)
	}
	if err := s.awaitReplay(job); err != nil {
		return nil, err
	}
	_, err = s.send(func(d *draft) error {
		now := d.Catalog.Relation(job.ID)
		if now == nil || now.Replay == nil {
			return nil
		}
		pending, err := d.replayPending(now)
		if err == nil && !pending {
			d.edit(now).Replay = nil
		}
		return err
	})
	return done(command, err)
}

func (d *draft) draftReplay(job *catalog.Relation, action parse.ReplayRejected) error {
	if d.snapshot.State().Job(job.ID) == nil {
		return sqlerr.New(sqlerr.WrongObjectType, "%s %q has no job, and so no rejected rows", kindName(job), job.Name).
			WithHint("Name the table, view or sink that freshet.rejected_rows gives as the job.")
	} else if job.Job.Paused {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%q is paused", job.Name)
	}
	if pending, err := d.replayPending(job); err != nil {
		return err
	} else if pending {
		return sqlerr.New(sqlerr.ObjectInUse, "%q is still replaying rejected rows", job.Name)
	}
	rejected, err := d.snapshot.RejectedRows()
	if err != nil {
		return err
	}
	rejected = slices.DeleteFunc(rejected, func(row state.RejectedRow) bool {
		// A gap has no message, and neither has a row that failed an expression.
		return row.Job != job.ID || !d.readsSource(job.ID, row.SourceID) || row.Payload == nil && row.Envelope.Key == nil
	})
	repaired, err := d.repair(rejected, action)
	job.Replay = nil
	if len(repaired) > 0 {
		job.Replay = &catalog.Replay{Rows: repaired}
	}
	d.notice("rejected rows replayed: %d", len(repaired))
	return err
}

func (sc *scope) readsSource(job, source catalog.ID) (reads bool) {
	sc.snapshot.State().Job(job).Plan.Walk(func(node *plan.Node) { reads = reads || node.Source != nil && node.Source.Relation == source })
	return reads
}

// repair returns the chosen rows with their new payloads.
func (sc *scope) repair(rejected []state.RejectedRow, action parse.ReplayRejected) (repaired []catalog.RepairedRow, err error) {
	where, err := sc.overRejected(action.Where, "boolean")
	if err != nil {
		return nil, err
	}
	payload, err := sc.overRejected(action.Payload, "")
	if err != nil {
		return nil, err
	}
	size := 0
	for _, row := range rejected {
		if chosen, err := where(row, types.BoolDatum(true)); err != nil {
			return nil, err
		} else if chosen.Null || chosen.Int == 0 {
			continue
		}
		value, err := payload(row, types.Datum{Bytes: row.Payload})
		size += len(row.Key) + len(value.Bytes)
		if err != nil {
			return nil, err
		} else if size > maxReplayBytes {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "one statement can replay at most %d bytes", maxReplayBytes).WithHint("Choose fewer rows with WHERE.")
		} else if value.Null {
			return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "the repaired payload at position %d of %q is NULL", row.Offset, row.Split)
		}
		repaired = append(repaired, catalog.RepairedRow{Key: row.Key, Payload: value.Bytes})
	}
	return repaired, nil
}

// rejectedExpression evaluates an expression on a rejected row or, if none was written, returns otherwise.
type rejectedExpression func(row state.RejectedRow, otherwise types.Datum) (types.Datum, error)

// overRejected binds an expression as a generated column of a rejected row. With no type, it must give a payload.
func (sc *scope) overRejected(n *pg.Node, typeName string) (rejectedExpression, error) {
	if n == nil {
		return func(_ state.RejectedRow, otherwise types.Datum) (types.Datum, error) { return otherwise, nil }, nil
	}
	declared := &parse.CreateTable{Source: true}
	for _, field := range replayFields {
		column, _ := parse.ColumnOf(field.Name, field.Type.String()) // these all parse
		declared.Columns = append(declared.Columns, column)
	}
	result, _ := parse.ColumnOf("result", typeName)
	result.Generated = n
	declared.Columns = append(declared.Columns, result)
	r, _, err := bind.Table(sc.binding(), declared)
	if err != nil {
		return nil, err
	}
	generated := r.Columns[len(replayFields)].Generated
	if kind := generated.Type.Kind; kind == types.KindJsonb {
		generated, err = expr.Cast(generated, types.Text, expr.Explicit)
	} else if typeName == "" && kind != types.KindText && kind != types.KindBytea {
		err = sqlerr.New(sqlerr.DatatypeMismatch, "a repaired payload must be bytea, text or jsonb, not %s", generated.Type)
	}
	return func(row state.RejectedRow, _ types.Datum) (types.Datum, error) {
		values := []types.Datum{
			types.TextDatum(row.Source), types.TextDatum(row.Split), types.IntDatum(row.Offset),
			{Bytes: row.Payload}, types.TextDatum(row.Reason), types.IntDatum(row.AtMicros),
		}
		return expr.Evaluate(sc.evaluation(nil), generated.Rewrite(func(e *expr.Expr) *expr.Expr {
			if e.Op == expr.OpColumn {
				return expr.Const(values[e.Index], e.Type)
			}
			return e
		}))
	}, err
}

// replayPending reports whether a job has yet to take some row of its replay.
func (sc *scope) replayPending(job *catalog.Relation) (bool, error) {
	if job.Replay == nil || sc.Catalog.Relation(job.ID) == nil {
		return false, nil
	}
	keys := map[string]bool{}
	for _, row := range job.Replay.Rows {
		keys[string(row.Key)] = true
	}
	rejected, err := sc.snapshot.RejectedRows()
	return slices.ContainsFunc(rejected, func(row state.RejectedRow) bool {
		return keys[string(row.Key)] && sc.readsSource(job.ID, row.SourceID)
	}), err
}

func (s *Session) awaitReplay(job *catalog.Relation) (err error) {
	for pending := true; err == nil && pending; {
		if err = env.Pause(s.env, s.cancel, replayPoll); err != nil {
			break
		}
		err = s.inLatestScope(func(sc *scope) (err error) {
			pending, err = sc.replayPending(job)
			if err == nil && pending && sc.snapshot.State().Job(job.ID).Failure != nil {
				return sc.snapshot.State().Job(job.ID).Failure.WithHint("The rows will be replayed once the job runs again.")
			}
			return err
		})
	}
	return err
}
