package frontend

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/changes"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// tailRetention is how far the reader of a TAIL may fall behind.
	tailRetention = time.Hour
	tailName      = "TAIL"
)

// draftTail adds the transient relation that a TAIL follows: a subscription to a stored relation, or a
// materialized view of anything else.
func (d *draft) draftTail(n *parse.Tail) error {
	q, err := bind.View(d.binding(), n.Query, nil)
	if err != nil {
		return err
	}
	var named *catalog.Relation
	if n.Name != nil {
		named, err = d.find(*n.Name)
		if err != nil {
			return err
		}
	}
	// It may live in any schema, since nothing lists it. One that it reads from lasts as long as it does.
	schema := d.CurrentSchema()
	for _, id := range q.DependsOn {
		if r := d.Catalog.Relation(id); r != nil {
			schema = d.Catalog.Schema(r.Schema)
		}
	}
	if schema == nil || d.Catalog.Schema(schema.ID) == nil {
		_, err := d.userSchema("")
		return err
	}
	feed := &catalog.Feed{RetentionMicros: tailRetention.Microseconds(), Transient: true}
	if named != nil && keepsChanges(named) {
		feed.Of = named.ID
		return d.create(&catalog.Relation{Kind: catalog.Subscription, Name: tailName, DependsOn: []catalog.ID{named.ID}, Feed: feed}, schema.ID)
	}
	if err := d.addMaterializedView(&parse.CreateMaterializedView{Name: parse.Name{Name: tailName}, Query: n.Query}, schema); err != nil {
		return err
	}
	view := d.created
	feed.Of, view.Feed, view.Definition, view.Job.Background = view.ID, feed, n.Text(), false
	return nil
}

func (s *Session) tail(n *parse.Tail) (*result, error) {
	f, err := s.openTail(n)
	if err != nil {
		return nil, err
	}
	return f.result(), nil
}

func (s *Session) copyTail(n *parse.CopyTail) (*result, error) {
	statement := n.Node.GetCopyStmt()
	if statement.Filename != "" || statement.IsProgram {
		return nil, errCopyOnServer
	}
	r, err := s.tail(n.Tail)
	if err != nil {
		return nil, err
	}
	rows, err := s.unload(statement, r)
	return done(countedTag("COPY", rows), err)
}

// declareTail opens a cursor, which outside a transaction block lasts as if WITH HOLD.
func (s *Session) declareTail(st *Statement, n *parse.DeclareTail) error {
	f, err := s.openTail(n.Tail)
	if err != nil {
		return err
	}
	return s.addFeedCursor(&Portal{name: n.Cursor, Binary: Formats{n.Binary}, held: n.Hold || !s.txn.explicit}, st, f)
}

// tailColumns returns what a TAIL that is being prepared will yield.
func (s *Session) tailColumns(n *parse.Tail) (columns []types.Field, err error) {
	err = s.inLatestScope(func(sc *scope) error {
		q, err := bind.View(sc.binding(), n.Query, nil)
		if err == nil {
			columns = (&tailRows{progress: n.Progress}).columns(visibleFields(&catalog.Relation{Columns: bind.Columns(q)}))
		}
		return err
	})
	return columns, err
}

func (s *Session) openTail(n *parse.Tail) (f *feed, err error) {
	if err := s.commitEarlier(); err != nil {
		return nil, err
	}
	d, err := s.send(func(d *draft) error { return d.draftTail(n) })
	if err != nil {
		return nil, err
	}
	release := s.cluster.Claim(d.created.ID)
	if len(d.jobs) > 0 {
		err = s.awaitCreation(d.created)
	}
	var asOf *state.Epoch
	if err == nil && n.AsOf != nil {
		err = s.inLatestScope(func(sc *scope) (err error) {
			asOf, err = sc.asOf(n)
			return err
		})
	}
	if err == nil && asOf != nil {
		err = s.awaitEpoch(*asOf)
	}
	if err == nil {
		err = s.inLatestScope(func(sc *scope) (err error) {
			f, err = sc.startTail(n, d.created, asOf)
			return err
		})
	}
	if err != nil {
		release()
		return nil, err
	}
	f.release = release
	return f, nil
}

// asOf returns the last epoch of the millisecond that a TAIL is to start from. Here now() is the
// newest epoch, which is no earlier than the TAIL's own relation.
func (sc *scope) asOf(n *parse.Tail) (*state.Epoch, error) {
	e, err := bind.Scalar(sc.binding(), n.AsOf, types.Type{Kind: types.KindUnknown})
	if err != nil {
		return nil, err
	}
	as, perMilli := types.Int64, int64(1)
	if kind := e.Type.Kind; kind == types.KindTimestamptz || kind == types.KindTimestamp {
		as, perMilli = types.Timestamptz, microsPerMilli
	}
	e, err = expr.Cast(e, as, expr.Explicit)
	if err != nil {
		return nil, err
	}
	ctx := sc.evaluation(nil)
	ctx.NowMicros = int64(sc.snapshot.State().Epoch)
	value, err := expr.Evaluate(ctx, e)
	if err != nil {
		return nil, err
	}
	if value.Null || value.Int < 0 || value.Int/perMilli > sc.session.env.Now().Add(longestSpan).UnixMilli() {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "AS OF takes a timestamp, or a Unix time in milliseconds")
	}
	return new(state.Epoch((value.Int/perMilli+1)*microsPerMilli - 1)), nil
}

// awaitEpoch returns once an epoch has ended.
func (s *Session) awaitEpoch(epoch state.Epoch) error {
	for {
		var ahead time.Duration
		err := s.inLatestScope(func(sc *scope) error {
			ahead = time.Duration(int64(epoch)-int64(sc.snapshot.State().Epoch)) * time.Microsecond
			return nil
		})
		if err != nil || ahead <= 0 {
			return err
		}
		if err := env.Pause(s.env, s.cancel, ahead); err != nil {
			return err
		}
		if err := s.cluster.CutEpoch(s.cancel); err != nil {
			return err
		}
	}
}

func (sc *scope) startTail(n *parse.Tail, subscriber *catalog.Relation, asOf *state.Epoch) (*feed, error) {
	if sc.Catalog.Relation(subscriber.ID) == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "a relation was dropped while this TAIL was starting")
	}
	form, current := &tailRows{progress: n.Progress}, sc.snapshot.State()
	f := sc.newFeed(subscriber, form)
	job := current.Job(f.relation.ID)
	form.start, form.types = job.History.Since(subscriber.ID), f.relation.TypesOf(f.relation.Visible())
	if asOf != nil {
		form.start = *asOf
		if *asOf < job.History.Floor || *asOf < job.Start && f.relation.Kind != catalog.Table {
			return nil, snapshots.ErrChangesGone(f.relation, *asOf).
				WithDetail("AS OF reaches back as far as a subscription to the relation keeps its changes.").WithHint("Leave out AS OF.")
		}
	}
	if n.Snapshot {
		if err := f.readContents(sc); err != nil {
			return nil, err
		}
		if asOf == nil {
			form.start = sc.snapshot.Epoch()
		} else if err := f.rewind(sc, *asOf); err != nil {
			f.Close()
			return nil, err
		}
	}
	if subscriber.Kind == catalog.Subscription || !job.Constant() {
		f.follow(snapshots.After(form.start))
	}
	if n.Progress {
		f.progress = &tailProgress{session: sc.session, form: form, reported: millis(form.start)}
	}
	return f, nil
}

// rewind has the feed start with what the relation held at an earlier epoch.
func (f *feed) rewind(sc *scope, to state.Epoch) error {
	if clean, ok := sc.snapshot.State().CleanFrom(f.relation.ID, to); !ok || clean != to {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "rows failed an expression of %q at the time of AS OF", f.relation.Name)
	}
	since, err := sc.snapshot.ChangesSince(f.relation.ID, f.relation.Visible(), to)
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

// tailRows is the feedForm of a TAIL.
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

func (r *tailRows) changes(c snapshots.Changes) (*types.Chunk, error) {
	return r.diffs(c.Chunk, c.From.Through)
}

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
	columns := []*types.Vector{types.Repeat(types.Numeric, types.Datum{Decimal: types.DecimalFromInt(timestamp)}, c.Rows)}
	if r.progress {
		columns = append(columns, types.Repeat(types.Bool, types.BoolDatum(progressed), c.Rows))
	}
	return &types.Chunk{Rows: c.Rows, Columns: append(append(columns, diffs), c.Columns...)}
}
