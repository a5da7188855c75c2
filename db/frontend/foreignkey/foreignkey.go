// Package foreignkey compares the rows of a foreign key's two tables: it finds the keys that have no parent, and
// the children of the keys that a parent has lost. It writes nothing. Package dml decides when to ask, and runs
// the actions.
//
// Keys are compared in a type that both columns can be cast to, and looked up in sets, by the table's key or an
// index where there is one. A Guard keeps an answer true until the transaction commits.
package foreignkey

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/types"
)

// Link is a foreign key in one scope.
type Link struct {
	catalog.Reference
	Child, Parent *Side
	// Read has both tables at one epoch.
	Read *query.Execution

	held  held
	scope *scope.Scope
}

// Side is one of a foreign key's tables.
type Side struct {
	table   *catalog.Relation
	columns []int
	read    *query.Execution
	// toCommon casts a key to the types in which keys are compared.
	toCommon result.Projection
	// toStored casts it back, for a lookup. It is nil if the table must be scanned instead.
	toStored result.Projection
}

// Open returns a link that reads the tables as the transaction sees them.
func Open(sc *scope.Scope, ref catalog.Reference) (*Link, error) {
	read, err := query.NewReferenceLookup(sc, ref)
	if err != nil {
		return nil, err
	}
	return newLink(sc, ref, read)
}

func newLink(sc *scope.Scope, ref catalog.Reference, read *query.Execution) (l *Link, err error) {
	l = &Link{Reference: ref, Read: read, scope: sc}
	l.Child, err = l.newSide(ref.From, ref.Columns)
	if err == nil {
		l.Parent, err = l.newSide(ref.To, ref.ParentColumns)
	}
	return l, err
}

func (l *Link) newSide(table *catalog.Relation, columns []int) (s *Side, err error) {
	var common, stored []*expr.Expr
	for i, column := range columns {
		own, parent := table.Columns[column].Type, l.To.Columns[l.ParentColumns[i]].Type
		casts := commonCasts(l.From.Columns[l.Columns[i]].Type, parent)
		there, err := castThrough(expr.Column(i, own), casts)
		if err != nil {
			return nil, err
		}
		back, err := storedForm(expr.Column(i, there.Type), own, isPadded(parent))
		if err != nil {
			return nil, err
		}
		common, stored = append(common, there), append(stored, back)
	}
	s = &Side{table: table, columns: columns, read: l.Read}
	s.toCommon, err = result.Compile(common)
	if err == nil && !slices.Contains(stored, nil) {
		s.toStored, err = result.Compile(stored)
	}
	return s, err
}

// A matcher is given whole rows, and for each the number of its key in a set.
type matcher func(rows *types.Chunk, keys []int32) error

// matching returns the visitor that passes on the rows whose keys are in a set.
func (s *Side) matching(keys *Keys, visit matcher) func(*types.Chunk) error {
	return func(c *types.Chunk) error {
		common, err := s.toCommon.Eval(s.read.Ctx, c.Project(s.columns))
		if err != nil {
			return err
		}
		var rows, numbers []int32
		for row := range c.Rows {
			if number, found := keys.find(common, row); found {
				rows, numbers = append(rows, int32(row)), append(numbers, number)
			}
		}
		if rows == nil {
			return nil
		}
		return visit(c.Take(rows), numbers)
	}
}

// EachRowWith visits the table's rows that have one of some keys.
func (s *Side) EachRowWith(keys *Keys, visit func(rows *types.Chunk, keys []int32) error) error {
	switch {
	case keys.Len() == 0:
		return nil
	case s.toStored == nil:
		return s.read.EachRow(s.table, s.matching(keys, visit))
	}
	stored, err := s.toStored.Eval(s.read.Ctx, keys.common)
	if err != nil {
		return err
	}
	return s.read.EachCandidate(s.table, s.columns, stored, s.matching(keys, visit))
}
