package feed

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/changes"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/decimal"
)

// OpenTail returns the feed of a TAIL whose transient relation has been created. If it succeeds,
// closing the feed calls release.
func OpenTail(caller *scope.Caller, n *parse.Tail, subscriber *catalog.Relation, release func()) (f *Feed, err error) {
	var asOf *state.Epoch
	if n.AsOf != nil {
		err := caller.InLatestScope(func(sc *scope.Scope) (err error) {
			asOf, err = asOfEpoch(sc, n)
			return err
		})
		if err != nil {
			return nil, err
		}
		if err := awaitEpoch(caller, *asOf); err != nil {
			return nil, err
		}
	}
	err = caller.InLatestScope(func(sc *scope.Scope) (err error) {
		f, err = startTail(sc, n, subscriber, asOf)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.release = release
	return f, nil
}

// TailColumns returns what a TAIL that is being prepared will yield.
func TailColumns(caller *scope.Caller, n *parse.Tail) (columns []types.Field, err error) {
	err = caller.InLatestScope(func(sc *scope.Scope) error {
		q, err := bind.View(sc.Binding(), n.Query, nil)
		if err == nil {
			columns = (&tailRows{progress: n.Progress}).columns(visibleFields(&catalog.Relation{Columns: bind.Columns(q)}))
		}
		return err
	})
	return columns, err
}

// asOfEpoch returns the last epoch of the millisecond that a TAIL is to start from. Here now() is the
// newest epoch, which is no earlier than the TAIL's own relation.
func asOfEpoch(sc *scope.Scope, n *parse.Tail) (*state.Epoch, error) {
	e, err := bind.Scalar(sc.Binding(), n.AsOf, types.Type{Kind: types.KindUnknown})
	if err != nil {
		return nil, err
	}
	as := types.Int64
	perMilli := int64(1)
	if kind := e.Type.Kind; kind == types.KindTimestamptz || kind == types.KindTimestamp {
		as = types.Timestamptz
		perMilli = microsPerMilli
	}
	e, err = expr.Cast(e, as, expr.Explicit)
	if err != nil {
		return nil, err
	}
	ctx := sc.Evaluation(nil)
	ctx.NowMicros = int64(sc.Snapshot.State().Epoch)
	ctx.ElapsedMicros = 0
	value, err := expr.Evaluate(ctx, e)
	if err != nil {
		return nil, err
	}
	if value.Null || value.Int < 0 || value.Int/perMilli > sc.Caller.Env.Now().Add(syntax.LongestInterval).UnixMilli() {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "AS OF takes a timestamp, or a Unix time in milliseconds")
	}
	return new(state.Epoch((value.Int/perMilli+1)*microsPerMilli - 1)), nil
}

// awaitEpoch returns once an epoch has ended.
func awaitEpoch(caller *scope.Caller, epoch state.Epoch) error {
	for {
		var ahead time.Duration
		err := caller.InLatestScope(func(sc *scope.Scope) error {
			ahead = time.Duration(int64(epoch)-int64(sc.Snapshot.State().Epoch)) * time.Microsecond
			return nil
		})
		if err != nil || ahead <= 0 {
			return err
		}
		if err := env.Pause(caller.Env, caller.Cancel, ahead); err != nil {
			return err
		}
		if err := caller.Cluster.CutEpoch(caller.Cancel); err != nil {
			return err
		}
	}
}

// startTail positions a new feed at the start of a TAIL. asOf is nil for the present.
func startTail(sc *scope.Scope, n *parse.Tail, subscriber *catalog.Relation, asOf *state.Epoch) (*Feed, error) {
	if sc.Catalog.Relation(subscriber.ID) == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "a relation was dropped while this TAIL was starting")
	}
	form := &tailRows{progress: n.Progress}
	current := sc.Snapshot.State()
	f := newFeed(sc, subscriber, form)
	job := current.Job(f.relation.ID)
	form.start = job.History.Since(subscriber.ID)
	form.types = f.relation.TypesOf(f.relation.Visible())
	if asOf != nil {
		form.start = *asOf
		if *asOf < job.History.Floor || *asOf < job.Start && f.relation.Kind != catalog.Table {
			return nil, snapshot.ErrChangesGone(f.relation, *asOf).
				WithDetail("AS OF reaches back as far as a subscription to the relation keeps its changes.").
				WithHint("Leave out AS OF.")
		}
	}
	if n.Snapshot {
		if err := f.readContents(sc); err != nil {
			return nil, err
		}
		if asOf == nil {
			form.start = sc.Snapshot.Epoch()
		} else if err := f.rewind(sc, *asOf); err != nil {
			f.Close()
			return nil, err
		}
	}
	if subscriber.Kind == catalog.Subscription || !job.Constant() {
		f.follow(snapshot.After(form.start))
	}
	if n.Progress {
		f.progress = &tailProgress{caller: sc.Caller, form: form, reported: millis(form.start)}
	}
	return f, nil
}

// rewind has the feed start with what the relation held at an earlier epoch.
func (f *Feed) rewind(sc *scope.Scope, to state.Epoch) error {
	if clean, ok := sc.Snapshot.State().CleanFrom(f.relation.ID, to); !ok || clean != to {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "rows failed an expression of %q at the time of AS OF",
			f.relation.Name)
	}
	since, err := sc.Snapshot.ChangesSince(f.relation.ID, f.relation.Visible(), to, &f.rewinding)
	f.contents = &rewound{Reader: f.contents, since: since}
	return err
}

// rewound reads a relation's rows without those it has gained since some time, and then those it has lost.
type rewound struct {
	types.Reader
	// since is nil once the lost rows have been given.
	since *changes.Net
}

func (r *rewound) Next() (*types.Chunk, error) {
	for r.since != nil {
		c, err := r.Reader.Next()
		switch {
		case err != nil:
			return nil, err
		case c != nil:
			c = r.since.Cancel(c)
		default:
			c, err = r.since.Lost()
			if err != nil {
				return nil, err
			}
			r.since = nil
		}
		if c.Rows > 0 {
			return c, nil
		}
	}
	return nil, nil
}

// tailRows is the rowFormat of a TAIL.
type tailRows struct {
	start    state.Epoch
	progress bool
	types    []types.Type
}

func (r *tailRows) columns(own []types.Field) []types.Field {
	leading := []types.Field{{Name: "mz_timestamp", Type: types.Numeric}, {Name: "mz_diff", Type: types.Int64}}
	if r.progress {
		leading = slices.Insert(leading, 1, types.Field{Name: "mz_progressed", Type: types.Bool})
	}
	return append(leading, own...)
}

func (r *tailRows) contents(c *types.Chunk, _ bool) (*types.Chunk, error) { return r.diffs(c, r.start) }

func (r *tailRows) changes(c snapshot.Changes) (*types.Chunk, error) {
	return r.diffs(c.Chunk, c.From.Through)
}

// diffs nets the changes of an epoch, and returns each row once with its change in copies.
func (r *tailRows) diffs(c *types.Chunk, epoch state.Epoch) (*types.Chunk, error) {
	net := changes.NewNet(r.types)
	net.Add(c)
	rows, copies, err := net.Counted()
	if err != nil {
		return nil, err
	}
	return r.stamped(millis(epoch), false, &types.Vector{Type: types.Int64, Ints: copies}, rows), nil
}

// progressed returns the row which promises that no later one has a smaller timestamp.
func (r *tailRows) progressed(timestamp int64) *types.Chunk {
	nulls := types.NewChunk(r.types, 1)
	nulls.AppendRow(types.Insert, slices.Repeat([]types.Datum{types.Null}, len(r.types)))
	return r.stamped(timestamp, true, types.Repeat(types.Int64, types.Null, 1), nulls)
}

func (r *tailRows) stamped(timestamp int64, progressed bool, diffs *types.Vector, c *types.Chunk) *types.Chunk {
	columns := []*types.Vector{types.Repeat(types.Numeric, types.Datum{Decimal: decimal.FromInt(timestamp)}, c.Rows)}
	if r.progress {
		columns = append(columns, types.Repeat(types.Bool, types.BoolDatum(progressed), c.Rows))
	}
	return &types.Chunk{Rows: c.Rows, Columns: append(append(columns, diffs), c.Columns...)}
}
