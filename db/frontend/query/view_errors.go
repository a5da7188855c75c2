package query

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// checkViewErrors is CheckViewErrors for all that a plan reads.
func (r *Execution) checkViewErrors() error {
	search := errorSearch{catalog: r.scope.Catalog, from: r.From}
	for _, read := range r.Plan.reads {
		if read.Kind == catalog.Index && !slices.Contains(r.Plan.Bound.Query.DependsOn, read.ID) {
			// The planner chose the index, which must not make the query fail.
			read = r.scope.Catalog.Relation(read.Index.Relation)
		}
		if err := search.check(read, read); err != nil {
			return err
		}
	}
	return nil
}

// CheckViewErrors fails a read of a view while an expression fails in it or upstream of it.
// A view with on_error = 'null' accepts its inputs' NULLs as well as its own.
func CheckViewErrors(sc *scope.Scope, read *catalog.Relation) error {
	search := errorSearch{catalog: sc.Catalog, from: sc.Snapshot}
	return search.check(read, read)
}

// errorSearch looks upstream for failed expressions, and visits each view once.
type errorSearch struct {
	catalog *catalog.Catalog
	from    *txn.Snapshot
	visited []catalog.ID
}

// check looks at a view and its inputs. read is the relation that the statement named.
func (s *errorSearch) check(read, view *catalog.Relation) error {
	if view == nil || view.Kind == catalog.Table || view.NullOnError || slices.Contains(s.visited, view.ID) {
		return nil
	}
	s.visited = append(s.visited, view.ID)
	for _, id := range view.DependsOn {
		if err := s.check(read, s.catalog.Relation(id)); err != nil {
			return err
		}
	}
	if view.Kind != catalog.MaterializedView && view.Kind != catalog.Index {
		return nil
	}
	failures, err := s.from.ViewErrors(view.ID)
	if err != nil || len(failures) == 0 {
		return err
	}
	return viewError(read, view, failures[0])
}

func viewError(read, view *catalog.Relation, failure types.ErrorRow) error {
	rows := fmt.Sprintf("%d rows", failure.Count)
	if failure.Count == 1 {
		rows = "1 row"
	}
	detail := fmt.Sprintf("The expression %s fails for %s.", failure.Expression, rows)
	if read != view {
		detail += fmt.Sprintf(" %q depends on %q.", read.Name, view.Name)
	}
	return sqlerr.New(failure.Code, "%s in %s %q", failure.Message, resolve.KindName(view), view.Name).
		WithDetail("%s", detail).
		WithHint("Fix or delete the rows, or accept NULL for them: ALTER %s %s SET (on_error = 'null'). freshet.view_errors lists every failure.",
			resolve.ObjectOf(view.Kind), parse.QuoteIdent(view.Name))
}
