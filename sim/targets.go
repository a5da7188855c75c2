package sim

import (
	"encoding/json"
	"slices"

	"github.com/freshet-db/freshet/db/connector/kafka"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/connector/sink"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const deliveredOnce checker = "delivered-once"

// targets models the tables and topics that sinks write, as one system with transactions and fencing.
type targets struct {
	remote
	byName map[string]*target
}

// A target is what a reader of committed changes makes of a table or a topic.
type target struct {
	name  string
	keyed bool
	rows  bag
	// check, if set, is what must hold after every transaction.
	check    func(bag) error
	fence    int
	position uint64
}

// An edit takes a row away, adds one, or both. If exact, the row that goes is known in full, and not only by its id.
type edit struct {
	before, after *row
	exact         bool
}

func (t *target) apply(e edit) error {
	if t.keyed {
		id := e.after
		if id == nil {
			id = e.before
		}
		i := slices.IndexFunc(t.rows, func(r row) bool { return r.id == id.id })
		if e.exact && (i >= 0) != (e.before != nil) || e.exact && i >= 0 && t.rows[i] != *e.before {
			return deliveredOnce.violated("%s got a change from %v to %v while it held %v", t.name, e.before, e.after, t.rows)
		}
		if i >= 0 {
			t.rows = slices.Delete(t.rows, i, i+1)
		}
	}
	if e.after != nil {
		t.rows = append(t.rows, *e.after)
	}
	return nil
}

// A writer is one connection's transactions on a target.
type writer struct {
	*line
	target   *target
	fence    int
	position uint64
	pending  []edit
}

func (w *writer) Close() {}

func (w *writer) takeOver() (position uint64, err error) {
	err = w.call(func() error {
		w.target.fence++
		w.fence, position = w.target.fence, w.target.position
		return nil
	})
	return position, err
}

func (w *writer) send(edits ...edit) error {
	return w.call(func() error {
		w.pending = append(w.pending, edits...)
		return nil
	})
}

func (w *writer) commit() error {
	return w.call(func() error {
		t := w.target
		if w.fence != t.fence {
			w.env.Probe("target: a zombie is fenced")
			return sqlerr.New(sqlerr.ObjectInUse, "another writer has taken over %s", t.name)
		}
		w.Logf("%s commits %d changes through %d", t.name, len(w.pending), w.position)
		for _, e := range w.pending {
			if err := t.apply(e); err != nil {
				w.Fail(err)
			}
		}
		t.position, w.pending = w.position, nil
		if t.check != nil {
			if err := t.check(t.rows); err != nil {
				w.Fail(deliveredOnce.violated("%s: %w", t.name, err))
			}
		}
		return nil
	})
}

// A tableWriter implements sink.Target.
type tableWriter struct{ *writer }

// targetSession is as much of a postgres.Session as a sink uses.
type targetSession struct {
	postgres.Session
	targets *targets
	line    *line
}

func (t *targets) connect(e env.Env, cancel *env.Cancel, _ postgres.Connection) (postgres.Session, error) {
	l, err := t.dial(e, cancel)
	return targetSession{targets: t, line: l}, err
}

func (s targetSession) Close() {}

func (s targetSession) Target(d postgres.Destination) (sink.Target, error) {
	return tableWriter{&writer{line: s.line, target: s.targets.byName[d.Table.Name]}}, nil
}

func (w tableWriter) Resume() (uint64, error) { return w.takeOver() }
func (w tableWriter) Commit() error           { return w.commit() }
func (w tableWriter) HidesSteps() bool        { return true }

func (w tableWriter) Begin(position uint64) error {
	w.position = position
	return w.send()
}

func (w tableWriter) Write(changes *types.Chunk) error {
	var edits []edit
	for i := range changes.Rows {
		var values [3]value
		for column, d := range changes.Row(i) {
			values[column] = value(d.Int)
			if d.Null {
				values[column] = null
			}
		}
		r := (&row{values[0], values[1], values[2]})
		switch changes.Op(i) {
		case types.Insert:
			edits = append(edits, edit{after: r, exact: true})
		case types.Delete, types.UpdateDelete:
			edits = append(edits, edit{before: r, exact: true})
		case types.UpdateInsert:
			edits[len(edits)-1].after = r
		}
	}
	return w.send(edits...)
}

// A topicWriter implements sink.Producer.
type topicWriter struct{ *writer }

func (t *targets) dialProducer(e env.Env, cancel *env.Cancel, c kafka.Connection, _ sink.Producing) (sink.Producer, error) {
	l, err := t.dial(e, cancel)
	return topicWriter{&writer{line: l, target: t.byName[c.Topic]}}, err
}

func (w topicWriter) Fence() (uint64, error) { return w.takeOver() }
func (w topicWriter) Begin() error           { return nil }

func (w topicWriter) Commit(position uint64) error {
	w.position = position
	return w.commit()
}

// jsonRow is a message: a row, or Debezium's envelope of two.
type jsonRow struct {
	ID, K, V      *value
	Before, After *jsonRow
	Op            string
}

func (j *jsonRow) row() *row {
	if j == nil {
		return nil
	}
	orNull := func(v *value) value {
		if v == nil {
			return null
		}
		return *v
	}
	return &row{orNull(j.ID), orNull(j.K), orNull(j.V)}
}

func (w topicWriter) Send(records []sink.Record) error {
	var edits []edit
	for _, record := range records {
		var message jsonRow
		text := record.Value
		if text == nil {
			text = record.Key
		}
		switch err := json.Unmarshal(text, &message); {
		case err != nil:
			w.Fail(deliveredOnce.violated("%s got %q: %w", w.target.name, text, err))
		case record.Value == nil:
			edits = append(edits, edit{before: message.row()})
		case message.Op != "":
			edits = append(edits, edit{before: message.Before.row(), after: message.After.row(), exact: true})
		default:
			edits = append(edits, edit{after: message.row()})
		}
	}
	return w.send(edits...)
}
