package frontend

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// A feedForm turns a relation's rows into those that one kind of statement returns.
type feedForm interface {
	columns(own []types.Field) []types.Field
	// contents takes rows that the relation held at the start, and changes those that follow.
	contents(c *types.Chunk, last bool) (*types.Chunk, error)
	changes(c snapshots.Changes) (*types.Chunk, error)
}

// A feed is a relation's contents, if they were asked for, and then its changes. It implements
// types.Reader, whose Next waits for rows.
type feed struct {
	session    *Session
	subscriber *catalog.Relation
	relation   *catalog.Relation
	form       feedForm
	ctx        *expr.Context
	permit     feedPermit
	// release is set for a TAIL, and progress for one that reports it.
	release  func()
	progress *tailProgress

	// contents is nil once it has been read, and ahead is its next chunk.
	contents types.Reader
	ahead    *types.Chunk
	// changes is nil if the relation cannot change.
	changes *snapshots.Feed
	// returned has rows to give again, and failure is an error that has cost rows.
	returned []*types.Chunk
	failure  error
}

func (sc *scope) newFeed(subscriber *catalog.Relation, form feedForm) *feed {
	return &feed{
		session: sc.session, subscriber: subscriber, relation: sc.Catalog.Relation(subscriber.Feed.Of), form: form, ctx: sc.evaluation(nil),
		permit: feedPermit{who: sc.session.settings.who},
	}
}

func visibleFields(r *catalog.Relation) (fields []types.Field) {
	for _, i := range r.Visible() {
		fields = append(fields, types.Field{Name: r.Columns[i].Name, Type: r.Columns[i].Type})
	}
	return fields
}

func (f *feed) isTail() bool { return f.subscriber.IsTransient() }

func (f *feed) result() *result {
	return &result{tag: "TAIL", counted: true, columns: f.form.columns(visibleFields(f.relation)), ctx: f.ctx, rows: f}
}

// readContents has the feed start with what the relation holds at present.
func (f *feed) readContents(sc *scope) error {
	cancel := sc.session.cancel
	if err := sc.snapshot.Pin(cancel); err != nil {
		return err
	}
	if err := sc.snapshot.Await(cancel, []catalog.ID{f.relation.ID}, false); err != nil {
		return err
	}
	if err := (&reading{scope: sc, from: sc.snapshot}).checkUpstream(f.relation, f.relation, new([]catalog.ID)); err != nil {
		return err
	}
	f.contents = &holding{sc.snapshot.Scan(f.relation, f.relation.Visible(), nil), sc.snapshot.retain()}
	return nil
}

func (f *feed) follow(from snapshots.Position) {
	f.changes = snapshots.Follow(f.session.cluster, f.subscriber, f.relation.Visible(), from)
}

// poll returns the next rows, or nil if there are none yet.
func (f *feed) poll() (*types.Chunk, error) {
	c, err := f.pollUnchecked()
	if refusal := f.permit.check(f.session.cluster.Catalog(), f.subscriber); refusal != nil {
		if c != nil {
			f.returned = slices.Insert(f.returned, 0, c)
		}
		return nil, refusal
	}
	return c, err
}

func (f *feed) pollUnchecked() (*types.Chunk, error) {
	if len(f.returned) > 0 {
		c := f.returned[0]
		f.returned = f.returned[1:]
		return c, nil
	}
	for f.failure == nil {
		var c *types.Chunk
		switch {
		case f.contents != nil:
			c, f.failure = f.nextContents()
		case f.changes == nil:
			return nil, nil
		default:
			changes, err := f.changes.Poll()
			if err != nil {
				return nil, err
			} else if changes.Chunk == nil {
				return f.progress.report(f.changes.Frontier()), nil
			}
			f.progress.noteRows(changes.From.Through)
			c, f.failure = f.form.changes(changes)
		}
		if c != nil && c.Rows > 0 {
			return c, nil
		}
	}
	return nil, f.failure
}

func (f *feed) nextContents() (c *types.Chunk, err error) {
	c = f.ahead
	f.ahead, err = f.contents.Next()
	if err != nil || f.ahead == nil {
		f.contents.Close()
		f.contents = nil
	}
	if c == nil || err != nil {
		return nil, err
	}
	return f.form.contents(c, f.ahead == nil)
}

// await returns the next rows, or nil if the feed has ended or none come within a time, which may be env.Forever.
func (f *feed) await(patience time.Duration) (*types.Chunk, error) {
	s := f.session
	for began := s.env.Monotonic(); ; {
		if c, err := f.poll(); c != nil || err != nil || f.changes == nil {
			return c, err
		}
		wait := f.progress.untilDue()
		if patience != env.Forever {
			left := patience - (s.env.Monotonic() - began)
			if left <= 0 {
				return nil, nil
			}
			if wait == env.Forever || left < wait {
				wait = left
			}
		}
		s.client.Flush()
		if err := f.changes.Wait(s.cancel, wait); err != nil {
			return nil, err
		}
	}
}

// Next implements types.Reader.
func (f *feed) Next() (*types.Chunk, error) { return f.await(env.Forever) }

// Close implements types.Reader.
func (f *feed) Close() {
	if f.contents != nil {
		f.contents.Close()
		f.contents = nil
	}
	if f.release != nil {
		f.release()
		f.release = nil
	}
}
