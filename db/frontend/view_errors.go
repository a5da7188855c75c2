package frontend

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// checkViewErrors fails a read of a view while an expression fails in it or upstream of it.
// A view with on_error = 'null' accepts its inputs' NULLs as well as its own.
func (r *reading) checkViewErrors() error {
	var visited []catalog.ID
	for _, read := range r.plan.reads {
		if read.Kind == catalog.Index && !slices.Contains(r.plan.bound.Query.DependsOn, read.ID) {
			// The planner chose the index, which must not make the query fail.
			read = r.Catalog.Relation(read.Index.Relation)
		}
		if err := r.checkUpstream(read, read, &visited); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) checkUpstream(read, view *catalog.Relation, visited *[]catalog.ID) error {
	if view == nil || view.Kind == catalog.Table || view.NullOnError || slices.Contains(*visited, view.ID) {
		return nil
	}
	*visited = append(*visited, view.ID)
	for _, id := range view.DependsOn {
		if err := r.checkUpstream(read, r.Catalog.Relation(id), visited); err != nil {
			return err
		}
	}
	if view.Kind != catalog.MaterializedView && view.Kind != catalog.Index {
		return nil
	}
	failures, err := r.from.ViewErrors(view.ID)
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
	return sqlerr.New(failure.Code, "%s in %s %q", failure.Message, kindName(view), view.Name).WithDetail("%s", detail).
		WithHint("Fix or delete the rows, or accept NULL for them: ALTER %s %s SET (on_error = 'null'). freshet.view_errors lists every failure.",
			objects[view.Kind], parse.QuoteIdent(view.Name))
}

// viewErrorsPatience is how long freshet.view_errors waits for jobs that are behind, unless the
// session is content with their last checkpoints.
const viewErrorsPatience = 2 * time.Second

func (s *sessionState) ViewErrors(jobs []catalog.ID) (failures [][]types.ErrorRow, err error) {
	session := (*Session)(s)
	err = session.inLatestScope(func(sc *scope) error {
		if s.settings.get(settings.VisibilityMode) == "checkpoint" {
			return nil
		}
		patience, stop := withTimeout(s.env, s.cancel, viewErrorsPatience, errTimeout)
		defer stop()
		if sc.snapshot.Pin(patience) == nil {
			for _, id := range jobs {
				_ = sc.snapshot.Await(patience, []catalog.ID{id}, false) // One job's trouble must not hide the others.
			}
		}
		return s.cancel.Err()
	})
	if err != nil {
		return nil, err
	}
	err = session.inLatestScope(func(sc *scope) error {
		for _, id := range jobs {
			rows, err := sc.snapshot.CommittedViewErrors(id)
			if err != nil {
				return err
			}
			failures = append(failures, rows)
		}
		return nil
	})
	return failures, err
}
