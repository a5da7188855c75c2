package cdc

import (
	"slices"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/invariant"
	"github.com/freshet-db/freshet/db/types"
)

// apply takes an insert, an update or a delete. Every write that it makes is an insert that overwrites
// its key, or a delete by key:
//
//	upstream                       writes
//	insert (1, a)                  insert (1, a)
//	update (1, a) to (1, b)        insert (1, b)
//	update (1, b) to (2, b)        delete (1), insert (2, b)
//	update (2, b) to (2, misfit)   delete (2), and the new row is rejected
func (m *mirror) apply(event *connector.Event, from origin) error {
	if m.layout.byContents && event.Kind == connector.Update && event.Old == nil {
		return outdated("its upstream table no longer logs whole old rows")
	}
	before, err := m.layout.arrange(event.Shape.Columns, event.Old)
	if err != nil {
		return err
	}
	after, err := m.layout.arrange(event.Shape.Columns, event.New)
	if err != nil {
		return err
	}
	return m.change(before, after, from)
}

// change replaces a row. Before is nil if the key stays as it is, and after is nil for a delete.
// A new row that does not fit the table is rejected, and the old one is deleted all the same.
func (m *mirror) change(before, after []connector.Value, from origin) error {
	if m.layout.byContents {
		return m.changeCopies(before, after, from)
	}
	if before == nil {
		before = after
	}
	invariant.Check(before != nil, "cdc: a change has neither an old row nor a new one")
	oldKey := m.layout.parseKey(before)
	if oldKey == nil {
		m.forgetMisfit(m.keyHashOf(before))
	}
	if after == nil {
		if oldKey != nil {
			m.add(types.Delete, oldKey)
		}
		return nil
	}

	row, misfit := m.layout.parseRow(after)
	if misfit == nil && slices.ContainsFunc(after, isUnchanged) {
		if from.position < m.mixedUntil && (oldKey == nil || m.layout.encodeKey(oldKey) != m.layout.encodeKey(row)) {
			// By the time that the old key was copied, another row may have had it.
			return outdated("a row with a large value changed its key while a snapshot was interrupted")
		}
		copied, err := m.copyUnchanged(row, oldKey, after)
		if err != nil {
			return err
		}
		if !copied {
			found, err := m.fetchUnchanged(before, after)
			if err != nil {
				return err
			}
			if !found {
				return nil // the row has since left this key, as a later change will say
			}
			row, misfit = m.layout.parseRow(after)
		}
	}

	if oldKey != nil && (misfit != nil || m.layout.encodeKey(oldKey) != m.layout.encodeKey(row)) {
		m.add(types.Delete, oldKey)
	}
	if misfit != nil {
		return m.refuse(after, from, misfit)
	}
	m.insert(row, from)
	return nil
}

func (m *mirror) insert(row []types.Datum, from origin) {
	if m.table.Mirror.CommitTime != nil {
		row[len(row)-1] = from.committedAt
	}
	m.add(types.Insert, row)
}

// copyUnchanged fills in the values that an update left out, from the row that it replaces. It reports
// false if that row is not here, as when it was rejected or the snapshot was skipped.
func (m *mirror) copyUnchanged(row, oldKey []types.Datum, after []connector.Value) (copied bool, err error) {
	if oldKey == nil {
		return false, nil
	}
	previous, err := m.lastChange(oldKey)
	if err != nil || previous.chunk == nil || previous.chunk.Op(previous.row) == types.Delete {
		return false, err
	}
	m.attempt.Env.Probe("cdc.restored_unchanged")
	for i, value := range after {
		if value.Unchanged {
			row[i] = previous.chunk.Columns[i].Datum(previous.row)
		}
	}
	return true, nil
}

// fetchUnchanged fills in the values that an update left out, by asking upstream for their present
// ones. If those are newer than the update, the stream has a later update that writes the same.
func (m *mirror) fetchUnchanged(before, after []connector.Value) (found bool, err error) {
	m.attempt.Env.Probe("cdc.fetched_unchanged")
	var keyNames []string
	var key []connector.Value
	for _, i := range m.layout.key {
		if after[i].Unchanged {
			after[i] = before[i]
		}
		keyNames = append(keyNames, m.layout.names[i])
		key = append(key, after[i])
	}
	for i := range after {
		if !after[i].Unchanged {
			continue
		}
		after[i], found, err = m.upstream.Fetch(m.described.TableName, m.layout.names[i], keyNames, key)
		if err != nil || !found {
			return false, asOwnTrouble(err)
		}
	}
	return true, nil
}
