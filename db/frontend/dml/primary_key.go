package dml

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Only an INSERT may overwrite the row that has its key, where the table allows that and the user may
// update it. Any other write that gives a row a new key first looks the key up. Such a write is guarded,
// so the leader refuses it if another transaction has taken the key since.

// checkKeys checks a finished statement against its table's primary key and unique indexes.
// Its foreign keys are upheld later, from what it leaves in the scope.
func (m *mutation) checkKeys() (err error) {
	m.written = m.changes
	if m.vacated.Len() > 0 {
		m.written = m.vacated
		err = m.written.Append(m.scope.Space(), m.changes)
	}
	if err == nil {
		m.skipped, err = m.skippedLocks()
	}
	if err == nil {
		err = m.checkPrimaryKey()
	}
	if err == nil {
		err = m.claimUniqueKeys()
	}
	if sqlerr.Is(err, sqlerr.UniqueViolation) {
		return cmp.Or(m.noteRefused(), err)
	}
	if err != nil {
		return err
	}
	return m.noteRowChanges()
}

// checkPrimaryKey fails if a row that may not overwrite another arrives at a key that is taken.
func (m *mutation) checkPrimaryKey() error {
	insertsArrive := m.inserts && m.NewKeysOnly && !m.upsert.arbitrates(m.Table)
	if !insertsArrive && m.moved.Len() == 0 {
		return nil
	}
	return m.checkArrivals(insertsArrive, m.refuseStored)
}

// refuseStored fails if the table had a row at any of some points.
func (m *mutation) refuseStored(points []rowstore.Range) error {
	err := m.eachStored(points, func(c *types.Chunk) error { return m.errKeyTaken(txn.KeysOf(m.Table, c), 0) })
	return cmp.Or(err, m.scope.Caller.Cancel.Err())
}

// A keyUse is what a statement does with a key.
type keyUse byte

const (
	// vacates moves a row away from the key.
	vacates keyUse = iota
	// overwrites inserts a row that obeys the table's conflict action.
	overwrites
	// arrives needs the key to be free.
	arrives
)

// eachKeyUse visits the keys that the statement's rows leave, and then those that they take.
func (m *mutation) eachKeyUse(insertsArrive bool, visit func(use keyUse, keys *types.Chunk) error) error {
	as := func(use keyUse) func(*types.Chunk) error {
		return func(rows *types.Chunk) error { return visit(use, txn.KeysOf(m.Table, rows)) }
	}
	inserting := overwrites
	if insertsArrive {
		inserting = arrives
	}
	if err := m.vacated.Each(as(vacates)); err != nil {
		return err
	}
	if err := m.eachInserted(as(inserting)); err != nil {
		return err
	}
	return m.moved.Each(as(arrives))
}

// checkArrivals fails if a row arrives at a key that another row of the statement takes too. It gives checkFree,
// which may be nil, the keys at which rows arrive and that no row of the statement has left.
func (m *mutation) checkArrivals(insertsArrive bool, checkFree func([]rowstore.Range) error) error {
	if m.changes.Spilled() {
		return m.checkSortedArrivals(insertsArrive, checkFree)
	}
	lastUse := map[string]keyUse{}
	var points []rowstore.Range
	err := m.eachKeyUse(insertsArrive, func(use keyUse, keys *types.Chunk) error {
		return txn.EachSortKey(m.Table, keys, func(row int, key []byte) error {
			last, used := lastUse[string(key)]
			lastUse[string(key)] = use
			if use == arrives && !used {
				points = append(points, rowstore.Range{Prefix: keys.Row(row)})
			} else if use == arrives && last != vacates {
				return m.errKeyTaken(keys, row)
			}
			return nil
		})
	})
	if err != nil || checkFree == nil {
		return err
	}
	return checkFree(points)
}

// checkSortedArrivals is checkArrivals for more keys than fit in memory. Sorting brings the uses of each key
// together, and has the table read in the order in which it is stored.
func (m *mutation) checkSortedArrivals(insertsArrive bool, checkFree func([]rowstore.Range) error) error {
	m.scope.Caller.Env.Probe("dml.sorted_keys")
	if checkFree != nil {
		if empty, err := m.tableWasEmpty(); err != nil {
			return err
		} else if empty {
			checkFree = nil
		}
	}
	uses := m.scope.Space().NewMap()
	defer uses.Close()
	var value []byte
	err := m.eachKeyUse(insertsArrive, func(use keyUse, keys *types.Chunk) error {
		return txn.EachSortKey(m.Table, keys, func(row int, key []byte) error {
			value = types.AppendRow(append(value[:0], byte(use)), keys.Columns, row)
			return uses.Add(key, value)
		})
	})
	if err != nil {
		return err
	}
	a := &arrivals{mutation: m, checkFree: checkFree, keyTypes: m.Table.TypesOf(m.Table.Layout.KeyColumns())}
	a.keys = types.NewChunk(a.keyTypes, 0)
	if err := uses.Scan(nil, a.visit); err != nil {
		return err
	}
	if err := a.settle(); err != nil {
		return err
	}
	return a.lookUp()
}

func (m *mutation) tableWasEmpty() (bool, error) {
	rows := m.read.ScanStored(m.Table, m.Table.Layout.KeyColumns(), nil)
	defer rows.Close()
	c, err := rows.Next()
	return c == nil, err
}

// arrivals goes through the sorted uses of a statement's keys. Of one key, the arrivals come first.
type arrivals struct {
	mutation  *mutation
	checkFree func([]rowstore.Range) error
	keyTypes  []types.Type
	// key is the present one, and arrived its encoded columns, if a row arrives at it and none has been seen to leave it.
	key, arrived []byte
	// keys has those that are to be looked up next, and cost is theirs.
	keys *types.Chunk
	cost int
}

func (a *arrivals) visit(key, value []byte) (bool, error) {
	use := keyUse(value[0])
	switch {
	case !bytes.Equal(key, a.key):
		err := a.settle()
		a.key = key
		if use == arrives {
			a.arrived = value[1:]
		}
		return true, err
	case use == vacates:
		a.arrived = nil
	case a.arrived != nil:
		if err := a.decode(); err != nil {
			return false, err
		}
		return false, a.mutation.errKeyTaken(a.keys, a.keys.Rows-1)
	}
	return true, nil
}

// decode moves arrived to keys.
func (a *arrivals) decode() error {
	_, err := types.DecodeRow(a.arrived, a.keyTypes, a.keys.Columns)
	a.keys.EndRow(types.Insert)
	a.cost += len(a.arrived) + 2*spill.RowOverheadBytes
	a.arrived = nil
	return err
}

// settle ends the present key.
func (a *arrivals) settle() error {
	if a.arrived == nil || a.checkFree == nil {
		a.arrived = nil
		return nil
	}
	if err := a.decode(); err != nil || !a.mutation.scope.Space().Full(a.cost) {
		return err
	}
	return a.lookUp()
}

func (a *arrivals) lookUp() error {
	if a.keys.Rows == 0 {
		return nil
	}
	points := make([]rowstore.Range, a.keys.Rows)
	for row := range points {
		points[row].Prefix = a.keys.Row(row)
	}
	a.keys, a.cost = types.NewChunk(a.keyTypes, 0), 0
	return a.checkFree(points)
}

func (m *mutation) errKeyTaken(keys *types.Chunk, row int) error {
	var names, values []string
	for i, key := range m.Table.Layout.Key {
		column := m.Table.Columns[key.Column]
		value := "null"
		if vector := keys.Columns[i]; !vector.IsNull(row) {
			value = string(types.AppendText(nil, column.Type, vector.Datum(row), m.ctx.Zone))
		}
		names = append(names, column.Name)
		values = append(values, value)
	}
	err := m.errDuplicateKey(m.Table.PrimaryKeyName(), names, values)
	if m.NewKeysOnly && m.Table.Conflict.Action != catalog.Refuse {
		return err.WithHint("Overwriting a row takes the UPDATE privilege.")
	}
	return err
}

func (m *mutation) errDuplicateKey(constraint string, names, values []string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UniqueViolation, "duplicate key value violates unique constraint %q", constraint).
		About(sqlerr.Subject{Table: m.Table.Name, Constraint: constraint}).
		WithDetail("Key (%s)=(%s) already exists.", strings.Join(names, ", "), strings.Join(values, ", "))
}
