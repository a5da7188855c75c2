package courier

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A mirror turns the changes of one upstream table into the next writes to the table that follows it.
type mirror struct {
	courier  *courier
	table    *catalog.Relation
	transfer state.Transfer
	upstream postgres.Session
	// columns are those of the table that changes supply: first the ones with names upstream, and
	// then any that takes the commit's time. The key is among the first, and indexes columns.
	columns []int
	names   []string
	key     []int

	pending chunks
	bytes   int64
	// newest is the last pending change of each key, and emptied says that the stored rows are all deleted.
	newest   map[string]pendingRow
	emptied  bool
	rejected []client.Rejection
	stored   *snapshot.Snapshot
}

type pendingRow struct {
	chunk *types.Chunk
	row   int
}

func (c *courier) newMirror(table *catalog.Relation, transfer state.Transfer, upstream postgres.Session) *mirror {
	m := &mirror{courier: c, table: table, transfer: transfer, upstream: upstream, pending: chunks{most: c.chunkRows}}
	for i, column := range table.Columns {
		name := column.Name
		if i < len(table.Mirror.Columns) {
			name = table.Mirror.Columns[i]
		}
		if name != "" && !column.Dropped {
			m.columns, m.names = append(m.columns, i), append(m.names, name)
		}
	}
	for _, key := range table.Layout.Key {
		m.key = append(m.key, slices.Index(m.columns, key.Column))
	}
	if column := table.Mirror.CommitTime; column != nil {
		m.columns = append(m.columns, *column)
	}
	for _, i := range m.columns {
		m.pending.columns = append(m.pending.columns, table.Columns[i].Type)
	}
	return m
}

func (m *mirror) upstreamName() postgres.TableName {
	return postgres.TableName{Schema: m.table.Mirror.Schema, Name: m.table.Mirror.Table}
}

// apply takes one change of a transaction.
func (m *mirror) apply(event *postgres.Event, begin *postgres.Event) error {
	if event.Kind == postgres.Truncate {
		return m.truncate()
	}
	old, err := m.arrange(event.Columns, event.Old)
	if err != nil {
		return err
	}
	values, err := m.arrange(event.Columns, event.New)
	if err != nil {
		return err
	}
	if m.newest == nil {
		m.newest = map[string]pendingRow{}
	}
	return m.change(old, values, types.IntDatum(begin.AtMicros), begin.Position)
}

// arrange puts a row's values in the order of the names. A column that was added here is NULL
// until it has been added upstream too.
func (m *mirror) arrange(columns []string, row []postgres.Value) ([]postgres.Value, error) {
	if row == nil || slices.Equal(columns, m.names) {
		return row, nil
	}
	values := make([]postgres.Value, len(m.names))
	for i, name := range m.names {
		if at := slices.Index(columns, name); at >= 0 {
			values[i] = row[at]
		} else if m.columns[i] < len(m.table.Mirror.Columns) {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of upstream table %q is gone", name, m.upstreamName()).
				WithHint("Drop the column from %q too, or create that table again.", m.table.Name)
		}
	}
	return values, nil
}

// change replaces the row with the old key, or else with the new one. With no values it deletes it.
// A row that does not fit the table is rejected, and its older version does not stay behind.
func (m *mirror) change(old, values []postgres.Value, at types.Datum, position uint64) error {
	if old == nil {
		old = values
	}
	oldKey, keyErr := m.parse(old, m.key)
	if values == nil {
		if keyErr == nil {
			m.add(types.Delete, oldKey)
		}
		return nil
	}
	row, misfit := m.parse(values, nil)
	if misfit == nil && slices.ContainsFunc(values, func(v postgres.Value) bool { return v.Unchanged }) {
		complete, err := m.restore(row, oldKey, values)
		if err != nil {
			return err
		}
		if !complete {
			m.courier.env.Probe("courier.fetched_unchanged")
			if found, err := m.fetch(old, values); err != nil || !found {
				return err // the row has left this key, as a later change will say
			}
			row, misfit = m.parse(values, nil)
		}
	}
	if keyErr == nil && (misfit != nil || m.keyOf(oldKey) != m.keyOf(row)) {
		m.add(types.Delete, oldKey)
	}
	if misfit != nil {
		m.reject(values, position, misfit)
		return nil
	}
	if m.table.Mirror.CommitTime != nil {
		row[len(row)-1] = at
	}
	m.add(types.Insert, row)
	return nil
}

// parse returns a row that is NULL but for the chosen values, or all if none is chosen.
func (m *mirror) parse(values []postgres.Value, chosen []int) (row []types.Datum, err error) {
	row = slices.Repeat([]types.Datum{types.Null}, len(m.columns))
	for i, value := range values {
		column := m.table.Columns[m.columns[i]]
		switch {
		case value.Unchanged || chosen != nil && !slices.Contains(chosen, i):
		case value.Text != nil:
			row[i], err = types.ParseText(column.Type, value.Text, nil)
			if err == nil {
				row[i], err = types.ApplyModifier(column.Type, row[i], false)
			}
		case column.NotNull:
			err = sqlerr.New(sqlerr.NotNullViolation, "a null value violates its not-null constraint")
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
	}
	return row, nil
}

func (m *mirror) keyOf(row []types.Datum) string {
	var key []byte
	for _, i := range m.key {
		key = types.AppendDatumKey(key, m.pending.columns[i], row[i], types.Order{})
	}
	return string(key)
}

func (m *mirror) add(op types.Op, row []types.Datum) {
	chunk := m.pending.open()
	if m.newest != nil {
		m.newest[m.keyOf(row)] = pendingRow{chunk, chunk.Rows}
	}
	chunk.AppendRow(op, row)
	for _, value := range row {
		m.bytes += int64(8 + len(value.Bytes))
	}
	m.transfer.Rows++
}

// restore fills in the values that an update left out from the row that it replaces, if that is here.
func (m *mirror) restore(row, oldKey []types.Datum, values []postgres.Value) (complete bool, err error) {
	if oldKey == nil {
		return false, nil
	}
	previous, pending := m.newest[m.keyOf(oldKey)]
	if !pending && !m.emptied {
		within := rowstore.Range{}
		for _, i := range m.key {
			within.Prefix = append(within.Prefix, oldKey[i])
		}
		err = m.scan(m.columns, []rowstore.Range{within}, func(c *types.Chunk) error {
			previous = pendingRow{chunk: c}
			return nil
		})
	}
	if err != nil || previous.chunk == nil || previous.chunk.Op(previous.row) == types.Delete {
		return false, err
	}
	m.courier.env.Probe("courier.restored_unchanged")
	for i, value := range values {
		if value.Unchanged {
			row[i] = previous.chunk.Columns[i].Datum(previous.row)
		}
	}
	return true, nil
}

// fetch asks upstream for the values that an update left out. Should they have changed since, a
// later update brings the same.
func (m *mirror) fetch(old, values []postgres.Value) (found bool, err error) {
	var names []string
	var key []postgres.Value
	for _, i := range m.key {
		if values[i].Unchanged {
			values[i] = old[i]
		}
		names, key = append(names, m.names[i]), append(key, values[i])
	}
	found = true
	for i := range values {
		if values[i].Unchanged && found && err == nil {
			values[i], found, err = m.upstream.Fetch(m.upstreamName(), m.names[i], names, key)
		}
	}
	return found, err
}

func (m *mirror) reject(values []postgres.Value, position uint64, reason error) {
	payload := map[string]*string{}
	for i, value := range values {
		if value.Text != nil {
			payload[m.names[i]] = new(string(value.Text))
		} else if !value.Unchanged {
			payload[m.names[i]] = nil
		}
	}
	encoded, _ := json.Marshal(payload) // strings always encode
	var key []byte
	for _, part := range []uint64{uint64(m.table.ID), m.transfer.Version, math.MaxUint64, uint64(len(m.rejected))} {
		key = binary.BigEndian.AppendUint64(key, part)
	}
	m.bytes += int64(len(encoded))
	m.rejected = append(m.rejected, client.Rejection{Key: key, RejectedRow: state.RejectedRow{
		Job: m.table.ID, JobName: m.table.Name, Source: m.courier.source.Name, Split: m.upstreamName().String(), Offset: int64(position),
		Payload: encoded, Reason: reason.Error(), AtMicros: m.courier.env.Now().UnixMicro(),
	}})
}

// truncate deletes the pending rows and the stored ones.
func (m *mirror) truncate() error {
	m.pending.all, m.newest, m.emptied = nil, nil, true
	return m.eachStoredKey(func(row []types.Datum) error {
		m.add(types.Delete, row)
		return nil
	})
}

// eachStoredKey visits rows that have only their keys.
func (m *mirror) eachStoredKey(visit func(row []types.Datum) error) error {
	var columns []int
	for _, i := range m.key {
		columns = append(columns, m.columns[i])
	}
	row := slices.Repeat([]types.Datum{types.Null}, len(m.columns))
	return m.scan(columns, nil, func(c *types.Chunk) (err error) {
		for i := 0; i < c.Rows && err == nil; i++ {
			for at, column := range m.key {
				row[column] = c.Columns[at].Datum(i)
			}
			err = visit(row)
		}
		return err
	})
}

// scan reads the table with all that has been written to it, and nothing that is pending.
func (m *mirror) scan(columns []int, ranges []rowstore.Range, visit func(*types.Chunk) error) (err error) {
	c := m.courier
	if m.stored == nil {
		m.stored, err = snapshot.Take(c.stop, c.cluster)
		if err != nil {
			return err
		}
		// The dropping of one table is no failure of its source, nor does it leave an empty table to read.
		err := m.stored.Await(c.stop, []catalog.ID{m.table.ID}, false)
		if sqlerr.Is(err, sqlerr.UndefinedTable) || m.stored.Catalog().Relation(m.table.ID) == nil {
			return errOutdated
		} else if err != nil {
			return err
		}
	}
	rows := m.stored.Scan(m.table, columns, ranges)
	defer rows.Close()
	for {
		chunk, err := rows.Next()
		if chunk == nil || err != nil {
			return err
		}
		if err := visit(chunk); err != nil {
			return err
		}
	}
}

// take moves what is pending into a commit.
func (m *mirror) take(into *client.Carried) error {
	write := client.Write{Table: m.table}
	for _, chunk := range m.pending.all {
		rows, err := m.courier.wholeRows(m.table, m.columns, chunk)
		if err != nil {
			return err
		}
		write.Chunks = append(write.Chunks, rows)
	}
	into.Writes, into.Rejections = append(into.Writes, write), append(into.Rejections, m.rejected...)
	m.pending.all, m.bytes, m.newest, m.emptied, m.rejected = nil, 0, nil, false, nil
	return nil
}

// forgetStored lets go of the table's data, which the next scan takes afresh.
func (m *mirror) forgetStored() {
	if m.stored != nil {
		m.stored.Release()
		m.stored = nil
	}
}
