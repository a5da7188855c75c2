package system

import (
	"strconv"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// transfers has a row for each sink that delivers, each CDC source and each table that one fills.
var transfers = &relation{
	id: 14070, schema: resolve.Freshet, name: "transfers",
	columns: columnsOf(`job_id int8, schema text, name text, kind text, connector text, state text, rows int8, position text,
		backlog_bytes int8, lag_seconds float8, error text, hint text`),
	rows: func(c *Context, emit emitter) error {
		m, err := c.monitored()
		if err != nil {
			return err
		}
		for _, t := range m.state.Transfers {
			v := transferView{ConnectorProgress: t, monitor: m, relation: m.state.Catalog.Relation(t.ID), schema: null}
			if t.Cleanup != nil {
				v.relation = t.Cleanup.Catalog.Relation(t.ID)
			}
			if schema := m.state.Catalog.Schema(v.relation.Schema); schema == nil || schema.Database == c.Database.ID {
				if schema != nil {
					v.schema = text(schema.Name)
				}
				emit(v.row(c)...)
			}
		}
		return nil
	},
}

type transferView struct {
	*state.ConnectorProgress
	monitor  *monitor
	relation *catalog.Relation
	schema   types.Datum
}

func (v transferView) row(c *Context) []types.Datum {
	// A mirror moves, and stops, with its source.
	carrier, source, kind := v.ConnectorProgress, v.relation, "cdc source"
	if mirror := v.relation.Mirror; mirror != nil {
		source, kind = v.monitor.state.Catalog.Relation(mirror.Source), "cdc table"
		if v.Failure == nil {
			carrier = v.monitor.state.ProgressOf(mirror.Source)
		}
	}
	position, backlog, lag := strconv.FormatUint(v.Position, 10), null, null
	if cdc := registry.Lookup(source.Connector.Name).CDC; cdc != nil {
		position = cdc.FormatPosition(v.Position)
	}
	switch {
	case v.relation.Delivery != nil:
		kind = "sink"
		backlog, lag = v.backlog()
	case !v.Ready:
	case carrier.Failure != nil || source.Job.Paused:
		lag = secondsOf(v.monitor.AtMicros - carrier.AsOfMicros)
	default:
		lag = secondsOf(carrier.LagMicros)
	}
	status, message, hint := "running", null, null
	switch {
	case v.Cleanup != nil:
		status = "dropping"
	case source.Job.Paused:
		status = "paused"
	case carrier.Failure != nil:
		status = "failing"
	case !v.Ready:
		status = "starting"
	}
	if carrier.Failure != nil {
		message, hint = c.jobMessage(carrier.ID, carrier.Failure.Message), c.jobMessage(carrier.ID, carrier.Failure.Hint)
	}
	return []types.Datum{
		integer(v.ID), v.schema, text(v.relation.Name), text(kind), text(source.Connector.Name), text(status), integer(v.Rows), text(position),
		backlog, lag, message, hint,
	}
}

// backlog returns the size of what a sink has yet to deliver, and the age of the oldest change that its target lacks.
func (v transferView) backlog() (bytes, lag types.Datum) {
	s := v.monitor.state
	job := s.Job(v.ID)
	var size int64
	job.Log.Blobs(func(part storage.Blob) { size += part.Size })
	oldest, behind := job.Log.Next(0)
	if frontier := s.Frontiers().Of(job); !behind && frontier < s.Epoch {
		oldest, behind = frontier, true
	}
	if !behind {
		return integer(size), secondsOf(0)
	}
	return integer(size), secondsOf(v.monitor.AtMicros - int64(job.EpochOfKey(oldest)))
}

func secondsOf(micros int64) types.Datum { return types.Datum{Float: float64(max(micros, 0)) / 1e6} }
