package frontend

import (
	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// guardedCatalog is the catalog as the binder sees it: to name a relation is to read it.
type guardedCatalog struct {
	*scope
	// target may be named once without that, by the statement that writes to it.
	target *catalog.Relation
}

func (g *guardedCatalog) Relation(schema, name string) (*catalog.Relation, error) {
	r, err := g.scope.Relation(schema, name)
	switch {
	case r == nil || err != nil:
		return nil, err
	case r == g.target:
		g.target = nil
		return r, nil
	}
	return r, g.requireRead(r)
}

// guardWrite checks the privileges on the table, if any, that a statement writes to, and returns
// the catalog to bind the statement in.
func (sc *scope) guardWrite(st *Statement) (*guardedCatalog, error) {
	guarded := &guardedCatalog{scope: sc}
	n := plannedNode(st.parsed)
	target, needed := writeOf(n)
	if target == nil {
		return guarded, nil
	}
	guarded.target, _ = sc.Relation(target.Schemaname, target.Relname)
	if guarded.target == nil || sc.Rights.Super {
		return guarded, nil // the binder says why it cannot be found
	}
	if st.truncates {
		needed = []catalog.Privileges{catalog.Truncate}
	} else if readsTarget(n) {
		needed = append(needed, catalog.Select)
	}
	for _, privilege := range needed {
		if err := sc.check(guarded.target.ID, privilege); err != nil {
			return nil, err
		}
	}
	return guarded, nil
}

// mayNotOverwrite reports whether inserting a key that exists would be an update that the user may not make.
func (sc *scope) mayNotOverwrite(table *catalog.Relation) bool {
	return table.Conflict.Overwrites() && !sc.Rights.Has(table.ID, catalog.Update)
}

// withoutRows takes the quoted row out of a constraint's error, unless the user may read the table.
func (sc *scope) withoutRows(table *catalog.Relation, err error) error {
	if !sqlerr.Is(err, sqlerr.NotNullViolation) && !sqlerr.Is(err, sqlerr.UniqueViolation) || sc.Rights.Has(table.ID, catalog.Select) {
		return err
	}
	bare := *sqlerr.From(err)
	bare.Detail = ""
	return &bare
}

func writeOf(n *pg.Node) (target *pg.RangeVar, needed []catalog.Privileges) {
	switch s := n.GetNode().(type) {
	case *pg.Node_InsertStmt:
		if s.InsertStmt.OnConflictClause.GetAction() == pg.OnConflictAction_ONCONFLICT_UPDATE {
			needed = append(needed, catalog.Update)
		}
		return s.InsertStmt.Relation, append(needed, catalog.Insert)
	case *pg.Node_UpdateStmt:
		return s.UpdateStmt.Relation, append(needed, catalog.Update)
	case *pg.Node_DeleteStmt:
		return s.DeleteStmt.Relation, append(needed, catalog.Delete)
	}
	return nil, nil
}

// readsTarget reports whether a write could reveal its table's values. Any column that is named
// where the table is in scope counts.
func readsTarget(n *pg.Node) bool {
	if insert := n.GetInsertStmt(); insert != nil {
		return len(insert.ReturningList) > 0 || insert.OnConflictClause.GetInfer() != nil
	}
	return namesColumn(n.ProtoReflect())
}

func namesColumn(m protoreflect.Message) bool {
	_, found := m.Interface().(*pg.ColumnRef)
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				found = found || namesColumn(value.List().Get(i).Message())
			}
		default:
			found = found || namesColumn(value.Message())
		}
		return !found
	})
	return found
}
