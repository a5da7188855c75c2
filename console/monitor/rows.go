package monitor

import "time"

// The rows of the relations that docs/operations.md describes. A tag names a field's column.
// NULL is NaN in a float64, and the zero value in any other type.

// Node is one role of one process.
type Node struct {
	ID          int       `sql:"id"`
	Role        string    `sql:"role"`
	Address     string    `sql:"address"`
	Version     string    `sql:"version"`
	Group       string    `sql:"resource_group"`
	Cores       int       `sql:"parallelism"`
	Actors      int       `sql:"actors"`
	CPU         float64   `sql:"cpu"`
	Memory      float64   `sql:"memory_bytes"`
	MemoryLimit float64   `sql:"memory_limit_bytes"`
	Started     time.Time `sql:"started_at"`
}

// The states of a job.
const (
	Running     = "running"
	Backfilling = "backfilling"
	Paused      = "paused"
	Failed      = "failed"
	Waiting     = "waiting"
)

// The kinds of relation.
const (
	KindTable  = "table"
	KindView   = "materialized view"
	KindIndex  = "index"
	KindSink   = "sink"
	KindSource = "source"
	KindCDC    = "cdc source"
)

// Load is how hard a job, fragment or actor works.
type Load struct {
	RowsIn       float64 `sql:"rows_in_per_second"`
	RowsOut      float64 `sql:"rows_out_per_second"`
	Busy         float64 `sql:"busy"`
	Backpressure float64 `sql:"backpressure"`
	Memory       float64 `sql:"memory_bytes"`
}

// Scale is how wide a job or fragment runs, and how much it stores.
type Scale struct {
	Policy         string  `sql:"policy"`
	Parallelism    int     `sql:"parallelism"`
	MaxParallelism int     `sql:"max_parallelism"`
	Stored         float64 `sql:"state_bytes"`
}

// Job maintains a table, materialized view, index or sink.
type Job struct {
	ID       int    `sql:"id"`
	Database string `sql:"database"`
	Schema   string `sql:"schema"`
	Name     string `sql:"name"`
	Kind     string `sql:"kind"`
	State    string `sql:"state"`
	Group    string `sql:"resource_group"`
	Replaces int    `sql:"replaces_id"`
	Load
	Scale
	Freshness      float64   `sql:"freshness_seconds"`
	CheckpointAge  float64   `sql:"checkpoint_age_seconds"`
	CheckpointTook float64   `sql:"checkpoint_seconds"`
	SourceLimit    float64   `sql:"source_rate_limit"`
	LastError      string    `sql:"last_error"`
	LastErrorAt    time.Time `sql:"last_error_at"`
	WaitingFor     string    `sql:"waiting_for"`

	// Label is the name, qualified if another job has the same.
	Label           string
	Inputs, Outputs []Edge
	ReadsSource     bool
	// Backfill has an entry for each input while the job is being created.
	Backfill []Backfill
	// Rates is the recent history of RowsIn, oldest first.
	Rates []float64
	// Backfilled is when its backfill was seen to end.
	Backfilled time.Time
}

// Edge is one job's reading of one input.
type Edge struct {
	Job          int     `sql:"job_id"`
	Input        int     `sql:"input_id"`
	InputName    string  `sql:"input"`
	InputKind    string  `sql:"input_kind"`
	Rate         float64 `sql:"rows_per_second"`
	Backpressure float64 `sql:"backpressure"`
	Lag          float64 `sql:"lag_seconds"`
}

// Backfill is how much of one input a new job has read.
type Backfill struct {
	Job         int       `sql:"job_id"`
	UpstreamID  int       `sql:"upstream_id"`
	Upstream    string    `sql:"upstream"`
	Rows        float64   `sql:"rows_done"`
	Total       float64   `sql:"rows_total"`
	Rate        float64   `sql:"rows_per_second"`
	SecondsLeft float64   `sql:"seconds_left"`
	Limit       float64   `sql:"rate_limit"`
	WaitingFor  string    `sql:"waiting_for"`
	Done        bool      `sql:"done"`
	Started     time.Time `sql:"started_at"`
}

// Fragment is a part of a job's plan.
type Fragment struct {
	ID           int     `sql:"id"`
	Job          int     `sql:"job_id"`
	Operators    string  `sql:"operators"`
	Distribution string  `sql:"distribution"`
	Upstream     string  `sql:"upstream_fragment_ids"`
	Skew         float64 `sql:"skew"`
	Load
	Scale
}

// Actor runs a share of a fragment.
type Actor struct {
	Fragment int `sql:"fragment_id"`
	Number   int `sql:"actor"`
	Node     int `sql:"node_id"`
	Load
}

// Event is an entry of the meta leader's log.
type Event struct {
	ID          int       `sql:"id"`
	At          time.Time `sql:"at"`
	Kind        string    `sql:"kind"`
	Job         int       `sql:"job_id"`
	Message     string    `sql:"message"`
	NodeRole    string    `sql:"node_role"`
	NodeAddress string    `sql:"node_address"`
}

// The kinds of event that are bad news.
const (
	NodeLost    = "NODE_LOST"
	JobFailed   = "JOB_FAILED"
	StoreFailed = "STORE_FAILED"
)

// Session is a client's connection.
type Session struct {
	PID          int       `sql:"pid"`
	Node         int       `sql:"node_id"`
	User         string    `sql:"user_name"`
	Database     string    `sql:"database"`
	Application  string    `sql:"application_name"`
	State        string    `sql:"state"`
	Query        string    `sql:"query"`
	Connected    time.Time `sql:"connected_at"`
	QueryStarted time.Time `sql:"query_started_at"`
}

// Watermark is how far event time has come in something that a job reads or keeps.
type Watermark struct {
	Schema   string `sql:"schema"`
	Job      string `sql:"job"`
	Relation string `sql:"relation"`
	Value    string `sql:"watermark"`
	HeldBy   string `sql:"held_by"`
}

// Rejection is a message that a job could not take.
type Rejection struct {
	Job      string    `sql:"job"`
	Source   string    `sql:"source"`
	Split    string    `sql:"split"`
	Position string    `sql:"position"`
	Payload  []byte    `sql:"payload"`
	Reason   string    `sql:"reason"`
	At       time.Time `sql:"rejected_at"`
}

// ViewError is rows on which a view's query fails.
type ViewError struct {
	Schema  string `sql:"schema"`
	View    string `sql:"view"`
	Message string `sql:"message"`
	Rows    int    `sql:"rows"`
}
