package catalog

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// OnSequence is the privileges that a sequence can have.
const OnSequence = Usage | Select | Update

// Counter is the definition of a sequence. How far it has counted is not in the catalog, but with the leader.
type Counter struct {
	// Type is smallint, integer or bigint.
	Type  types.Type `cbor:"Type"`
	Steps Steps      `cbor:"Steps"`
	// Start is where a bare RESTART goes.
	Start int64 `cbor:"Start"`
	// Cache is only shown. No session keeps values for later.
	Cache int64 `cbor:"Cache"`
	// Generation is drawn anew whenever the sequence is created or restarted. It then counts on from Origin.
	Generation uint64   `cbor:"Generation"`
	Origin     Position `cbor:"Origin"`
	// OwnedBy, if set, is the column that it is dropped with.
	OwnedBy *TableColumn `cbor:"OwnedBy,omitempty"`
}

// TableColumn is a column of a table, by position.
type TableColumn struct {
	Table  ID  `cbor:"Table"`
	Column int `cbor:"Column"`
}

// Steps says which values a sequence gives. Increment is not 0.
type Steps struct {
	Increment int64 `cbor:"Increment"`
	Min       int64 `cbor:"Min"`
	Max       int64 `cbor:"Max"`
	Cycle     bool  `cbor:"Cycle,omitempty"`
}

// Position is how far a sequence has counted. Unless Called is set, Last has yet to be given.
type Position struct {
	Last   int64 `cbor:"Last"`
	Called bool  `cbor:"Called,omitempty"`
}

// Values is Count successive values of a sequence.
type Values struct{ First, Increment, Count int64 }

// End returns the position of a sequence that has just given the values, of which there must be some.
func (v Values) End() Position {
	return Position{Last: v.First + (v.Count-1)*v.Increment, Called: true}
}

// Next returns up to n values that follow a position. They stop at the sequence's limit, so one that cycles
// starts over only in the next call. There are none if it has run out.
func (s Steps) Next(at Position, n int64) Values {
	first := at.Last
	switch {
	case !at.Called:
	case s.Remaining(at.Last) > 0:
		first += s.Increment
	case !s.Cycle:
		return Values{Increment: s.Increment}
	case s.Increment > 0:
		first = s.Min
	default:
		first = s.Max
	}
	further := min(uint64(n-1), s.Remaining(first))
	return Values{First: first, Increment: s.Increment, Count: int64(further) + 1}
}

// Remaining counts the steps from a value to the limit. It is unsigned, since the distance may not fit an int64.
func (s Steps) Remaining(value int64) uint64 {
	switch {
	case s.Increment > 0 && value < s.Max:
		return (uint64(s.Max) - uint64(value)) / uint64(s.Increment)
	case s.Increment < 0 && value > s.Min:
		return (uint64(value) - uint64(s.Min)) / -uint64(s.Increment)
	}
	return 0
}

// Identity says whether a column is an identity column. The numbers are stored.
type Identity uint8

// The kinds of identity column. The Default of either calls nextval on a sequence that the column owns.
const (
	NoIdentity        Identity = 0
	IdentityByDefault Identity = 1
	IdentityAlways    Identity = 2
)

// Known implements codec.Enum.
func (i Identity) Known() bool { return i <= IdentityAlways }

// IsComputed reports whether a relation's rows are made up by the frontend each time that it is read.
func (r *Relation) IsComputed() bool { return r.Kind == System || r.Kind == Sequence }

// OwnedSequences returns the sequences that belong to the columns of a table.
func (c *Catalog) OwnedSequences(table ID) (owned []*Relation) {
	for _, r := range maybeAttached(c, table) {
		if r.Counter != nil && r.Counter.OwnedBy != nil && r.Counter.OwnedBy.Table == table {
			owned = append(owned, r)
		}
	}
	return owned
}

// IdentityOf returns the identity column that a sequence fills, or nil.
func (c *Catalog) IdentityOf(sequence *Relation) *Column {
	owner := sequence.Counter.OwnedBy
	if owner == nil || c.Relation(owner.Table) == nil {
		return nil
	}
	column := &c.Relation(owner.Table).Columns[owner.Column]
	if column.IdentitySequence() != sequence.ID {
		return nil
	}
	return column
}

// IdentitySequence returns the sequence of an identity column, or 0.
func (c *Column) IdentitySequence() ID {
	if used := SequencesOf(c.Default); c.Identity != NoIdentity && len(used) == 1 {
		return used[0]
	}
	return 0
}

// IsSequenceCall reports whether e calls a function whose first argument is a sequence.
func IsSequenceCall(e *expr.Expr) bool {
	return e.IsCall("nextval") || e.IsCall("currval") || e.IsCall("setval")
}

// SequenceConstant returns the regclass by which a column's default refers to a sequence. It is written as name.
func SequenceConstant(id ID, name string) *expr.Expr {
	constant := expr.Const(types.IntDatum(int64(id)), types.Regclass)
	constant.Name = name
	return constant
}

// SequencesOf returns the sequences that a column's default, which may be nil, refers to.
func SequencesOf(value *expr.Expr) (ids []ID) {
	value.Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpConst && e.Name != "" && !slices.Contains(ids, ID(e.Value.Int)) {
			ids = append(ids, ID(e.Value.Int))
		}
		return true
	})
	return ids
}

// WithSequenceNames returns a column's default with other names for its sequences.
func WithSequenceNames(value *expr.Expr, nameOf func(ID) string) *expr.Expr {
	return value.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpConst || e.Name == "" {
			return e
		}
		id := ID(e.Value.Int)
		if name := nameOf(id); name != e.Name {
			return SequenceConstant(id, name)
		}
		return e
	})
}
