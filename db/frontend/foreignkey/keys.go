package foreignkey

import (
	"bytes"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// Keys is a set of a foreign key's values, numbered in the order in which they were added. The zero value is empty.
type Keys struct {
	// given has each as its table held it, and common as it is compared.
	given, common *types.Chunk
	numbers       map[string]int32
	encoded       []byte
}

// Len returns the number of keys.
func (k *Keys) Len() int { return len(k.numbers) }

func (k *Keys) find(common *types.Chunk, row int) (number int32, found bool) {
	k.encoded = k.encoded[:0]
	for _, column := range common.Columns {
		k.encoded = types.AppendKey(k.encoded, column, row, types.Order{})
	}
	number, found = k.numbers[string(k.encoded)]
	return number, found
}

// add reports whether the key is new.
func (k *Keys) add(given, common *types.Chunk, row int) bool {
	if _, found := k.find(common, row); found {
		return false
	}
	if k.numbers == nil {
		k.given, k.common, k.numbers = emptyLike(given), emptyLike(common), map[string]int32{}
	}
	k.numbers[string(k.encoded)] = int32(k.given.Rows)
	k.given.AppendFrom(types.Insert, given, row)
	k.common.AppendFrom(types.Insert, common, row)
	return true
}

func emptyLike(c *types.Chunk) *types.Chunk {
	empty := &types.Chunk{}
	for _, column := range c.Columns {
		empty.Columns = append(empty.Columns, types.NewVector(column.Type, 0))
	}
	return empty
}

// where returns the keys whose numbers pass a test.
func (k *Keys) where(test func(number int) bool) *Keys {
	kept := &Keys{}
	for number := range k.Len() {
		if test(number) {
			kept.add(k.given, k.common, number)
		}
	}
	return kept
}

// Add puts some keys of the table into a set, and returns the rows that it did not have.
func (s *Side) Add(set *Keys, keys *types.Chunk) (added []int32, err error) {
	common, err := s.toCommon.Eval(s.read.Ctx, keys)
	if err != nil {
		return nil, err
	}
	for row := range keys.Rows {
		if set.add(keys, common, row) {
			added = append(added, int32(row))
		}
	}
	return added, nil
}

// InSets puts some keys of the table into sets that fit in memory, and visits each. added, unless nil, is told
// which rows of which chunk the present set did not have.
func (s *Side) InSets(space *spill.Space, keys spill.List, added func(chunk int, rows []int32) error, visit func(*Keys) error) error {
	set := &Keys{}
	for i := range keys.Len() {
		c, err := keys.At(i)
		if err != nil {
			return err
		}
		rows, err := s.Add(set, c)
		if err == nil && added != nil {
			err = added(i, rows)
		}
		if err != nil {
			return err
		}
		if i == keys.Len()-1 || set.fills(space) {
			if err := visit(set); err != nil {
				return err
			}
			set = &Keys{}
		}
	}
	return nil
}

func (k *Keys) fills(space *spill.Space) bool { return k.Len() > 0 && space.Full(spill.Cost(k.common)) }

func countNulls(keys *types.Chunk, row int) (nulls int) {
	for _, column := range keys.Columns {
		if column.IsNull(row) {
			nulls++
		}
	}
	return nulls
}

// Gained returns the keys that some rows of a child need a parent for. before is nil for new rows, and
// otherwise has what each row was.
func Gained(key catalog.ForeignKey, before, after *types.Chunk) *types.Chunk {
	keys := after.Project(key.Columns)
	var rows []int32
	for row := range keys.Rows {
		nulls := countNulls(keys, row)
		needsParent := nulls == 0 || key.MatchFull && nulls < len(key.Columns)
		if needsParent && (before == nil || !sameValues(key.Columns, before, after, row)) {
			rows = append(rows, int32(row))
		}
	}
	return keys.Take(rows)
}

// Lost returns those of some rows of a parent that have lost a key. after is nil for deleted rows, and otherwise has
// what each row has become.
func Lost(key catalog.ForeignKey, before, after *types.Chunk) (rows []int32) {
	keys := before.Project(key.ParentColumns)
	for row := range keys.Rows {
		if countNulls(keys, row) == 0 && (after == nil || !sameValues(key.ParentColumns, before, after, row)) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// sameValues is stricter than equality, so that a change from 1.0 to 1.00 is cascaded.
func sameValues(columns []int, before, after *types.Chunk, row int) bool {
	return !slices.ContainsFunc(columns, func(column int) bool {
		a, b := before.Columns[column].Datum(row), after.Columns[column].Datum(row)
		if a.Null || b.Null {
			return a.Null != b.Null
		}
		return a.Int != b.Int || math.Float64bits(a.Float) != math.Float64bits(b.Float) || a.Span != b.Span ||
			!bytes.Equal(a.Bytes, b.Bytes) || before.Columns[column].Type.Layout() == types.LayoutDecimal && a.Decimal.String() != b.Decimal.String()
	})
}
