package cdc

import (
	"bytes"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

const (
	// A lookahead holds at most so many events and bytes, and waits for each no longer than lookaheadWait.
	lookaheadEvents = 1024
	lookaheadBytes  = 4 << 20
	lookaheadWait   = time.Millisecond
)

// A lookahead is a ChangeStream that spares its reader a round trip to the bucket for each change that needs a stored
// row. At such a change it also takes the events that have come after it, and has all their rows fetched at once.
type lookahead struct {
	connector.ChangeStream
	reader *reader
	// queued has the events that have yet to be returned, and failure what the stream returned after them.
	queued  []queuedEvent
	failure error
	// lineage is the stream's as of the events that have been returned, while there are more.
	lineage connector.Lineage
}

type queuedEvent struct {
	event *connector.Event
	// lineage is set if the event ends a transaction or lies outside one.
	lineage connector.Lineage
}

func (l *lookahead) Next(timeout time.Duration) (*connector.Event, error) {
	if len(l.queued) == 0 {
		if l.failure != nil {
			return nil, l.failure
		}
		event, err := l.ChangeStream.Next(timeout)
		if event == nil || err != nil || !slices.ContainsFunc(l.reader.mirrors, func(m *mirror) bool { return m.looksUp(event) }) {
			return event, err
		}
		l.fill(event)
		l.prefetch()
	}
	next := l.queued[0]
	l.queued[0] = queuedEvent{}
	l.queued = l.queued[1:]
	if endsTransaction(next.event) {
		l.lineage = next.lineage
	}
	return next.event, nil
}

// Lineage covers only what Next has returned.
func (l *lookahead) Lineage() connector.Lineage {
	if len(l.queued) > 0 || l.failure != nil {
		return l.lineage
	}
	return l.ChangeStream.Lineage()
}

func endsTransaction(event *connector.Event) bool {
	return event.Kind == connector.Commit || event.Kind == connector.Progress
}

func (l *lookahead) fill(event *connector.Event) {
	l.lineage = l.ChangeStream.Lineage()
	for size := 0; event != nil && l.failure == nil; {
		own := queuedEvent{event: new(*event)}
		own.event.Old = cloneValues(event.Old, &size)
		own.event.New = cloneValues(event.New, &size)
		if endsTransaction(event) {
			own.lineage = l.ChangeStream.Lineage()
		}
		l.queued = append(l.queued, own)
		if len(l.queued) == lookaheadEvents || size >= lookaheadBytes {
			return
		}
		event, l.failure = l.ChangeStream.Next(lookaheadWait)
	}
}

func cloneValues(values []connector.Value, addSize *int) []connector.Value {
	values = slices.Clone(values)
	for i := range values {
		values[i].Text = bytes.Clone(values[i].Text)
		*addSize += len(values[i].Text)
	}
	return values
}

// prefetch brings the stored rows that the queued changes will ask for into the caches.
func (l *lookahead) prefetch() {
	a := l.reader.attempt
	hold := a.Replica.Hold()
	defer hold.Release()
	for _, m := range l.reader.mirrors {
		var keys [][]byte
		for _, queued := range l.queued {
			if m.looksUp(queued.event) {
				keys = m.appendSoughtKeys(keys, queued.event)
			}
		}
		if len(keys) < 2 {
			continue
		}
		a.Env.Probe("cdc.looked_ahead")
		for _, table := range []state.TableID{state.RelationTable, state.StagedTable} {
			// A failure is left to the read that needs the row.
			_, _ = a.Store.GetAll(hold.Tree(m.table.ID, table), keys, storage.MaxEpoch)
		}
	}
}

// looksUp reports whether the mirror needs a stored row to apply an event.
func (m *mirror) looksUp(event *connector.Event) bool {
	if event.Old == nil && event.New == nil || event.Table != m.upstreamID() {
		return false
	}
	return m.layout.byContents || slices.ContainsFunc(event.New, isUnchanged)
}

func isUnchanged(v connector.Value) bool { return v.Unchanged }

// appendSoughtKeys adds the first key that is looked up for each row of a change. It passes over what does not fit.
func (m *mirror) appendSoughtKeys(keys [][]byte, event *connector.Event) [][]byte {
	for _, sent := range [][]connector.Value{event.Old, event.New} {
		values, err := m.layout.arrange(event.Shape.Columns, sent)
		if values == nil || err != nil {
			continue
		}
		if row := m.soughtRow(values); row != nil {
			keys = append(keys, m.storageKey(row))
		}
	}
	return keys
}

func (m *mirror) soughtRow(values []connector.Value) []types.Datum {
	if !m.layout.byContents {
		return m.layout.parseKey(values)
	}
	row, misfit := m.layout.parseRow(values)
	if misfit != nil {
		return nil
	}
	row[m.layout.key[0]] = types.Datum{Bytes: m.layout.hash(row)}
	m.layout.setCopy(row, 1)
	return row
}
