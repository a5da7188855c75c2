package foreignkey

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/rowlock"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Validate fails if any row of a foreign key's child has no parent. It reads the scope's own snapshot.
func Validate(sc *scope.Scope, ref catalog.Reference) error {
	read, err := query.NewLatestLookup(sc, ref.From, ref.To)
	if err != nil {
		return err
	}
	l, err := newLink(sc, ref, read)
	if err != nil {
		return err
	}
	keys := &Keys{}
	lookUp := func() error {
		missing, err := l.findParents(keys, nil)
		if err == nil && missing.Len() > 0 {
			return l.errNoParent(missing, 0)
		}
		keys = &Keys{}
		return err
	}
	err = read.EachRow(ref.From, func(rows *types.Chunk) error {
		if _, err := l.Child.Add(keys, Gained(ref.ForeignKey, nil, rows)); err != nil {
			return err
		}
		if !keys.fills(sc.Space()) {
			return nil
		}
		return lookUp()
	})
	if err != nil {
		return err
	}
	return lookUp()
}

// findParents returns the keys that no row of the parent has. It adds the rows that have the others to
// parents, unless that is nil.
func (l *Link) findParents(keys *Keys, parents *rowlock.Keys) (missing *Keys, err error) {
	whole := keys
	if l.MatchFull {
		whole = keys.where(func(number int) bool { return countNulls(keys.common, number) == 0 })
	}
	found := make([]bool, keys.Len())
	err = l.Parent.EachRowWith(whole, func(rows *types.Chunk, numbers []int32) error {
		for _, number := range numbers {
			number, _ = keys.find(whole.common, int(number))
			found[number] = true
		}
		if parents == nil {
			return nil
		}
		return parents.AddRows(l.scope.Space(), l.To, rows)
	})
	return keys.where(func(number int) bool { return !found[number] }), err
}

// RequireParents fails if a row that the transaction has written to the child has one of some keys, and no parent.
func (l *Link) RequireParents(keys *Keys) error {
	missing, err := l.findParents(keys, &l.held.parents)
	if err != nil {
		return err
	}
	if missing.Len() == 0 {
		return l.holdParents(keys)
	}
	err = l.holdParents(keys.where(func(number int) bool {
		_, isMissing := missing.find(keys.common, number)
		return !isMissing
	}))
	if err != nil {
		return err
	}
	// The rows that had those keys may have been changed or deleted since.
	first := missing.Len()
	err = l.Read.EachWritten(l.From, l.Child.matching(missing, func(_ *types.Chunk, numbers []int32) error {
		for _, number := range numbers {
			first = min(first, int(number))
		}
		return nil
	}))
	if err != nil || first == missing.Len() {
		return err
	}
	return l.errNoParent(missing, first)
}

// WithoutParents returns those of some keys that no row of the parent has.
func (l *Link) WithoutParents(keys *Keys) (*Keys, error) {
	return l.findParents(keys, nil)
}

// RequireNoChildren fails if a row of the child has one of some keys. It first waits for any transaction that
// has deleted that row.
func (l *Link) RequireNoChildren(keys *Keys) error {
	if err := l.Withdraw(keys); err != nil {
		return err
	}
	first := keys.Len()
	var child *types.Chunk
	err := l.Child.EachRowWith(keys, func(rows *types.Chunk, numbers []int32) error {
		for row, number := range numbers {
			if int(number) < first {
				first, child = int(number), rows.Take([]int32{int32(row)})
			}
		}
		return nil
	})
	if err != nil || child == nil {
		return err
	}
	row := protocol.Keys{Table: l.From.ID, Hashes: types.Hash(nil, child.Select(l.From.Layout.KeyColumns()), 1), Guarded: true}
	_, err = l.scope.RowLocks.Take([]protocol.Wanted{row.Want(protocol.ForKeyShare)}, l.Read.From.ReadAt())
	return cmp.Or(err, error(l.violation("update or delete on table %q violates foreign key constraint %q on table %q", l.To.Name, l.Name, l.From.Name).
		WithDetail("%s is still referenced from table %q.", l.describe(l.Parent, keys, first), l.From.Name)))
}

func (l *Link) errNoParent(keys *Keys, number int) error {
	err := l.violation("insert or update on table %q violates foreign key constraint %q", l.From.Name, l.Name)
	if countNulls(keys.common, number) > 0 {
		return err.WithDetail("MATCH FULL does not allow mixing of null and nonnull key values.")
	}
	return err.WithDetail("%s is not present in table %q.", l.describe(l.Child, keys, number), l.To.Name)
}

func (l *Link) violation(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.ForeignKeyViolation, format, args...).
		About(sqlerr.Subject{Schema: l.scope.Catalog.Schema(l.From.Schema).Name, Table: l.From.Name, Constraint: l.Name})
}

// describe quotes a key, if the user may read the table that it came from.
func (l *Link) describe(from *Side, keys *Keys, number int) string {
	if !l.scope.Rights.Has(from.table.ID, catalog.Select) {
		return "Key"
	}
	var names, values []string
	for i, position := range from.columns {
		column := from.table.Columns[position]
		names = append(names, column.Name)
		values = append(values, string(types.AppendText(nil, column.Type, keys.given.Columns[i].Datum(number), l.Read.Ctx.Zone)))
	}
	return fmt.Sprintf("Key (%s)=(%s)", strings.Join(names, ", "), strings.Join(values, ", "))
}
