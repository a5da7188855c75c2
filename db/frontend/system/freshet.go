package system

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/types"
)

// rejectedRows shows the rows of this database's jobs, and of jobs that have been dropped.
var rejectedRows = &relation{
	id: 14001, schema: resolve.Freshet, name: "rejected_rows",
	columns: []types.Field{
		column("job", types.Text), column("source", types.Text), column("split", types.Text), column("position", types.Int64),
		column("payload", types.Bytea), column("reason", types.Text), column("rejected_at", types.Timestamptz),
	},
	rows: func(c *Context, emit func(...types.Datum)) error {
		rejected, err := c.Snapshot.RejectedRows()
		for _, row := range rejected {
			job := c.Catalog.Relation(row.Job)
			if !c.maySeeRejected(job) {
				continue
			}
			if job != nil {
				if c.Catalog.Schema(job.Schema).Database != c.Database.ID {
					continue
				}
				row.JobName = job.Name
			}
			position := integer(row.Offset)
			if row.Split == "" {
				position = null
			}
			emit(text(row.JobName), textOrNull(row.Source), textOrNull(row.Split), position,
				types.Datum{Bytes: row.Payload}, text(row.Reason), integer(row.AtMicros))
		}
		return err
	},
}

var viewErrors = &relation{
	id: 14002, schema: resolve.Freshet, name: "view_errors",
	columns: []types.Field{
		column("schema", types.Text), column("view", types.Text), column("expression", types.Text),
		column("sqlstate", types.Text), column("message", types.Text), column("rows", types.Int64),
	},
	rows: func(c *Context, emit func(...types.Datum)) error {
		jobs := fallibleJobs(c)
		byJob, err := c.Session.ViewErrors(jobs)
		for i, failures := range byJob {
			view := c.Catalog.Relation(jobs[i])
			for _, f := range failures {
				emit(text(c.Names.SchemaByID(view.Schema).Name), text(view.Name), text(f.Expression), text(string(f.Code)), text(f.Message), integer(f.Count))
			}
		}
		return err
	},
}

// fallibleJobs returns the database's finished jobs that evaluate expressions.
func fallibleJobs(c *Context) (ids []catalog.ID) {
	for _, r := range c.Names.Relations() {
		if (r.Kind == catalog.MaterializedView || r.Kind == catalog.Index || r.Kind == catalog.Sink) && !c.Snapshot.Creating(r.ID) && c.mayRead(r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}
