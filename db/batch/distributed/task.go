package distributed

import (
	"errors"
	"runtime/debug"
	"time"

	"github.com/freshet-db/freshet/db/batch"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A task runs one stage for one range of vnodes. It implements batch.Inputs.
type task struct {
	server       *server
	query        *query
	stage, index int
	stop         *env.Cancel
	memoryBytes  int64
	inputs       gatherers
	outputs      []*output
}

// An output is a task's rows for one reader.
type output struct {
	reader  env.Promise[*rpc.Conn[frame, *outputID]]
	stop    *env.Cancel
	credits int
	// abandoned says that the reader wants no more rows, or has been sent the end.
	abandoned bool
}

func newTask(s *server, q *query, stage, index int, stop *env.Cancel) *task {
	t := &task{server: s, query: q, stage: stage, index: index, stop: stop}
	readers := 1
	if q.Stages[stage].Keys != nil {
		readers = len(q.Tasks)
	}
	for range readers {
		t.outputs = append(t.outputs, &output{stop: stop, credits: linkCredits})
	}
	return t
}

// run produces the task's rows, and then ends each output.
func (t *task) run() {
	var end frame
	if err := t.produce(); err != nil {
		end = frame{Error: sqlerr.From(err), Unreachable: errors.Is(err, ErrUnreachable)}
	}
	// The readers that are here are told first, so that none waits for one that is late.
	for _, out := range t.outputs {
		if conn, ok := out.reader.Get(); ok {
			conn.Send(end)
			out.abandoned = true
		}
	}
	// A reader that never arrives has failed, and so the frontend will stop the query.
	for _, out := range t.outputs {
		if conn, err := out.reader.Wait(t.server.env, t.stop); err == nil && !out.abandoned {
			conn.Send(end)
		}
	}
}

func (t *task) produce() (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			t.server.env.Log().Error("a query broke an invariant", "panic", fault, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", fault)
		}
	}()
	stage := t.query.Stages[t.stage]
	t.inputs, err = gatherAll(t.server.env, t.server.endpoint, func() *env.Cancel { return t.stop }, t.query, exchangesOf(stage.Root), t.index)
	if err != nil {
		return err
	}
	defer t.inputs.close()
	zone, err := types.LoadZone(t.query.Zone)
	if err != nil {
		return err
	}
	ctx := &expr.Context{
		Zone: zone, NowMicros: t.query.NowMicros, ElapsedMicros: t.query.ElapsedMicros, Params: t.query.Params,
		Random: t.server.env.Random, Interrupted: t.stop.Err, Memory: t.server.options.Memory,
		Sleep: func(d time.Duration) error { return env.Pause(t.server.env, t.stop, d) },
	}
	rows, err := batch.Run(stage.Root, ctx, t)
	if err != nil {
		return err
	}
	defer rows.Close()
	var router types.Router
	for {
		chunk, err := rows.Next()
		if chunk == nil || err != nil {
			return err
		}
		if err := router.Route(chunk, stage.Keys, len(t.outputs), t.send); err != nil {
			return err
		}
	}
}

var errUnwanted = errors.New("no reader is left")

// send waits for a reader and its credit. It fails with errUnwanted once every reader has gone.
func (t *task) send(to int, chunk *types.Chunk) error {
	out := t.outputs[to]
	if env.WaitAny(t.server.env, 2*arrivalTimeout, &out.reader, t.stop) != 0 {
		return ErrUnreachable
	}
	conn, _ := out.reader.Get()
	for out.credits == 0 && env.Await(t.server.env, conn.Closed, &conn.Inbox) == nil {
		out.credits = len(conn.Inbox.Drain())
	}
	out.abandoned = conn.Closed.Err() != nil
	if !out.abandoned {
		out.credits--
		conn.Send(frame{Chunk: (*types.WireChunk)(chunk)})
	}
	for _, other := range t.outputs {
		if !other.abandoned {
			return nil
		}
	}
	return errUnwanted
}

func (t *task) Memory() (int64, *memory.Pool) { return t.memoryBytes, t.server.options.Memory }
func (t *task) Env() env.Env                  { return t.server.env }

func (t *task) Scan(n *plan.Node) (types.Reader, error) {
	if n.Exchange != nil {
		return t.inputs[n.Exchange.Fragment], nil
	}
	scan := t.query.Scans[t.stage]
	format := rowstore.NewFormat(scan.Relation)
	own := rowstore.OwnedSpan(t.index, len(t.query.Tasks))
	var spans []rowstore.Span
	for _, span := range format.Spans(scan.Ranges) {
		if span, ok := span.Intersect(own); ok {
			spans = append(spans, span)
		}
	}
	return format.Read(rowstore.ScanOptions{
		Store: t.server.store, Tree: scan.Tree, Epoch: scan.Epoch, Columns: n.Scan.Columns, Spans: spans, ChunkRows: t.server.options.ChunkRows,
		LiveFrom: scan.LiveFrom,
	}), nil
}
