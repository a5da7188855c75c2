package workload

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/outside"
)

// outages is the activity that disrupts an outside system now and then.
func outages(server *outside.Server) harness.Activity {
	return harness.Activity{Name: "weather", Pace: 8 * time.Second, Step: func(*harness.Client) error {
		server.Disrupt()
		return nil
	}}
}

// A relation is something that a view can read.
type relation struct {
	name string
	// final returns what it must hold in the end.
	final func() model.Multiset
	// source says that it is a source. Each job has read its own prefix of it, which no query can show.
	source bool
	// large says that it holds the result of a join, and is too large to be joined again.
	large bool
}

// ids returns the distinct ids of some rows, in order.
func ids(rows model.Multiset) (all []model.Value) {
	for _, r := range rows {
		all = append(all, r.ID)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// except hides the errors that a step provokes on purpose.
func except(err error, codes ...sqlerr.Code) error {
	if harness.HasCode(err, codes...) {
		return nil
	}
	return err
}
