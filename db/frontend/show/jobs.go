package show

import (
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

var jobColumns = []types.Field{
	{Name: "Id", Type: types.Int64},
	{Name: "Statement", Type: types.Text},
	{Name: "Create Type", Type: types.Text},
	{Name: "Progress", Type: types.Text},
}

// Jobs lists the jobs that are still being created.
func Jobs(caller *scope.Caller, n *parse.ShowJobs) (*result.Result, error) {
	rows := types.NewChunk([]types.Type{types.Int64, types.Text, types.Text, types.Text}, 0)
	err := caller.InLatestScope(func(sc *scope.Scope) error {
		creations, err := sc.System.Creations()
		for _, c := range creations {
			matching := [][]string{{c.Definition}}
			if n.Like != nil && err == nil {
				matching, err = like(sc, matching, *n.Like)
			}
			if len(matching) > 0 {
				rows.AppendRow(types.Insert, []types.Datum{
					types.IntDatum(int64(c.ID)),
					types.TextDatum(c.Definition),
					types.TextDatum(c.Type()),
					types.TextDatum(c.Progress()),
				})
			}
		}
		return err
	})
	return &result.Result{Tag: "SHOW", Columns: jobColumns, Rows: result.Chunks(rows)}, err
}
