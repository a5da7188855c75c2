package system

import (
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/storage"
)

// operationsRelations are the relations about jobs, nodes and sessions.
var operationsRelations = []*relation{
	nodes, jobs, fragments, actors, jobInputs, backfills, events, sessions, stateTables, sourceProgress, rwKafkaJobLag,
	rwDDLProgress, rwBackfillProgress, rwFragmentParallelism, rwStreamingParallelism, rwStreamingJobs, rwTableFragments,
	rwFragments, rwActors, rwWorkerNodes, rwRateLimit, rwEventLogs,
}

func roleOf(node protocol.NodeStatus) string {
	if node.Role == protocol.Leader || node.Role == protocol.Standby {
		return "meta"
	}
	return string(node.Role)
}

var nodes = &relation{
	id: 14100, schema: resolve.Freshet, name: "nodes",
	columns: columnsOf(`id int4, role text, address text, version text, resource_group text, parallelism int4, actors int4, cpu float8,
		memory_bytes int8, memory_limit_bytes int8, started_at timestamptz`),
	rows: fromMonitor(func(m *monitor, emit emitter) {
		running := map[int]int{}
		for _, job := range m.Jobs {
			for _, a := range slices.Concat(job.Actors...) {
				running[a.Node]++
			}
		}
		for _, node := range m.Nodes {
			group, cores := null, null
			if node.Role == protocol.Compute {
				group, cores = text(node.ResourceGroup), integer(node.Cores)
			}
			emit(integer(node.ID), text(roleOf(node)), text(node.Listen), text(node.Version), group, cores, integer(running[node.ID]),
				float(node.CPU), integer(node.Usage.MemoryBytes), integer(node.Process.MemoryBytes), integer(node.StartedMicros))
		}
	}),
}

var jobs = &relation{
	id: 14101, schema: resolve.Freshet, name: "jobs",
	columns: columnsOf(`id int4, database text, schema text, name text, kind text, state text, policy text, parallelism int4, max_parallelism int4, resource_group text,
		rows_in_per_second float8, rows_out_per_second float8, busy float8, backpressure float8, freshness_seconds float8,
		checkpoint_age_seconds float8, checkpoint_seconds float8, state_bytes int8, memory_bytes int8,
		backfill_rate_limit int4, source_rate_limit int4, last_error text, last_error_at timestamptz, waiting_for text, replaces_id int4`),
	rows: perJob(func(j *jobView, emit emitter) {
		m, o, last := j.monitor, j.options(), len(j.Plan.Fragments)-1
		widest, rowsIn := 0, 0.0
		for _, actors := range j.status.Actors {
			widest = max(widest, len(actors))
			for _, a := range actors {
				rowsIn += a.RowsRead
			}
		}
		age, took, failure, failedAt := null, null, null, null
		if at := j.status.CheckpointMicros; at != 0 {
			age, took = float((time.Duration(max(m.AtMicros-at, 0)) * time.Microsecond).Seconds()), float(j.status.CheckpointTook.Seconds())
		}
		if e := j.status.LastError; e != nil {
			failure, failedAt = m.reader.jobMessage(j.ID, e.Message), integer(e.AtMicros)
		} else if j.Failure != nil {
			failure = m.reader.jobMessage(j.ID, j.Failure.Message)
		}
		replaces := null
		if r := j.relation.Replacement; r != nil {
			replaces = integer(r.View)
		}
		schema, load := m.schemaOf(j.relation), combined(slices.Concat(j.status.Actors...))
		_, stored := j.stateBytes()
		emit(integer(j.ID), text(m.state.Catalog.Database(schema.Database).Name), text(schema.Name), text(j.relation.Name),
			text(relationTypes[j.relation.Kind]), text(j.condition()), text(o.Parallelism.String()), integer(widest), integer(o.Limit()), text(j.group()),
			float(rowsIn), float(combined(j.actors(last)).RowsOut), float(load.Busy), float(load.Blocked), float(j.status.Lag.Seconds()),
			age, took, integer(stored), integer(load.MemoryBytes),
			limitOrNull(o.BackfillRate), limitOrNull(o.SourceRate), failure, failedAt, textOrNull(j.waitingFor()), replaces)
	}),
}

func operatorsOf(fragment *plan.Fragment) (names []string) {
	fragment.Root.Walk(func(node *plan.Node) {
		if name := node.Operator(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	return names
}

func distributionOf(fragment *plan.Fragment) string {
	if fragment.Single {
		return "single"
	}
	return "hash"
}

var fragments = &relation{
	id: 14102, schema: resolve.Freshet, name: "fragments",
	columns: columnsOf(`id int4, job_id int4, operators text, distribution text, upstream_fragment_ids int4[], policy text, parallelism int4, max_parallelism int4,
		rows_in_per_second float8, rows_out_per_second float8, busy float8, backpressure float8, skew float8, state_bytes int8, memory_bytes int8`),
	rows: perJob(func(j *jobView, emit emitter) {
		stored, _ := j.stateBytes()
		for number, fragment := range j.Plan.Fragments {
			actors, skew := j.actors(number), null
			load, fastest := combined(actors), 0.0
			for _, a := range actors {
				fastest = max(fastest, a.RowsIn)
			}
			if fastest > 0 {
				skew = float(fastest * float64(len(actors)) / load.RowsIn)
			}
			policy, _ := j.monitor.state.PolicyOf(j.Job, number)
			emit(integer(j.FirstFragment+number), integer(j.ID), text(strings.Join(operatorsOf(fragment), ", ")), text(distributionOf(fragment)),
				integerArray(j.upstreamFragments(number)), text(policy.String()), integer(len(actors)), integer(j.fragmentLimit(number)),
				float(load.RowsIn), float(load.RowsOut), float(load.Busy), float(load.Blocked), skew, integer(stored[number]), integer(load.MemoryBytes))
		}
	}),
}

var actors = &relation{
	id: 14103, schema: resolve.Freshet, name: "actors",
	columns: columnsOf(`job_id int4, fragment_id int4, actor int4, node_id int4, rows_in_per_second float8, rows_out_per_second float8,
		busy float8, backpressure float8, memory_bytes int8`),
	rows: perJob(func(j *jobView, emit emitter) {
		for number, actors := range j.status.Actors {
			for index, a := range actors {
				emit(integer(j.ID), integer(j.FirstFragment+number), integer(index), integer(a.Node),
					float(a.RowsIn), float(a.RowsOut), float(a.Busy), float(a.Blocked), integer(a.MemoryBytes))
			}
		}
	}),
}

var jobInputs = &relation{
	id: 14104, schema: resolve.Freshet, name: "job_inputs",
	columns: columnsOf("job_id int4, job text, input_id int4, input text, input_kind text, rows_per_second float8, backpressure float8, lag_seconds float8"),
	rows: perJob(func(j *jobView, emit emitter) {
		for _, in := range j.inputs() {
			if in.relation.ID == j.ID {
				continue
			}
			lag := null
			if input := j.monitor.state.Job(in.relation.ID); input != nil {
				oldest, behind := input.Log.Next(j.Epoch)
				if j.Backfill != nil {
					oldest, behind = j.Start, true
				}
				lag = float(0)
				if behind {
					lag = float((time.Duration(max(j.monitor.AtMicros-int64(oldest), 0)) * time.Microsecond).Seconds())
				}
			}
			emit(integer(j.ID), text(j.relation.Name), integer(in.relation.ID), text(in.relation.Name), text(relationTypes[in.relation.Kind]),
				float(in.rate), float(in.blocked), lag)
		}
		j.emitCarriers(emit)
	}),
}

// emitCarriers lists the CDC source and the sinks that write to a table.
func (j *jobView) emitCarriers(emit emitter) {
	s := j.monitor.state
	if mirror := j.relation.Mirror; mirror != nil {
		emit(integer(j.ID), text(j.relation.Name), integer(mirror.Source), text(s.Catalog.Relation(mirror.Source).Name), text("cdc source"), null, null, null)
	}
	if j.relation.Kind != catalog.Table {
		return
	}
	for _, t := range s.Transfers {
		if sink := s.Catalog.Relation(t.ID); sink != nil && sink.Delivery != nil && sink.Delivery.Table == j.ID {
			emit(integer(j.ID), text(j.relation.Name), integer(sink.ID), text(sink.Name), text("sink"), null, null, null)
		}
	}
}

var events = &relation{
	id: 14106, schema: resolve.Freshet, name: "events",
	columns: columnsOf("id int8, at timestamptz, kind text, job_id int4, message text, node_role text, node_address text"),
	rows: fromMonitor(func(m *monitor, emit emitter) {
		for _, e := range m.Events {
			emit(integer(e.ID), integer(e.AtMicros), text(string(e.Kind)), integerOrNull(e.Job), m.reader.jobMessage(e.Job, e.Message),
				textOrNull(roleOf(protocol.NodeStatus{Role: e.Role})), textOrNull(e.Listen))
		}
	}),
}

var sessions = &relation{
	id: 14107, schema: resolve.Freshet, name: "sessions",
	columns: columnsOf("pid int4, node_id int4, user_name text, database text, application_name text, state text, query text, connected_at timestamptz, query_started_at timestamptz"),
	rows: fromMonitor(func(m *monitor, emit emitter) {
		for _, node := range m.Nodes {
			for _, c := range node.Activities {
				database := null
				if d := m.state.Catalog.Database(c.Database); d != nil {
					database = text(d.Name)
				}
				emit(integer(c.ProcessID), integer(node.ID), text(m.reader.userName(c.User)), database, text(c.Application), text(c.State), m.reader.queryOf(c),
					integer(c.ConnectedMicros), integerOrNull(c.QueryMicros))
			}
		}
	}),
}

var stateTables = &relation{
	id: 14108, schema: resolve.Freshet, name: "state_tables",
	columns: columnsOf("job_id int4, job text, fragment_id int4, name text, files int8, entries int8, bytes int8"),
	rows: perJob(func(j *jobView, emit emitter) {
		for _, table := range j.Tables {
			fragment, name := j.ownerOf(table.ID)
			files := 0
			table.Tree.Blobs(func(storage.Blob) { files++ })
			emit(integer(j.ID), text(j.relation.Name), integer(j.FirstFragment+fragment), text(name),
				integer(files), integer(table.Tree.Entries()), integer(table.Tree.SizeBytes()))
		}
	}),
}
