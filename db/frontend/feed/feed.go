// Package feed streams a relation's changes to a client, for TAIL and for subscription cursors.
//
// A Feed reads the relation's history as each commit arrives, so no job waits for a slow reader.
// It may first give the rows that the relation holds, and then goes on from exactly that epoch.
// A FETCH that fails loses no rows: the next one gives them. A Feed belongs to its session's task.
package feed

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/types"
)

// rowFormat turns a relation's rows into those that one kind of statement returns.
type rowFormat interface {
	columns(own []types.Field) []types.Field
	// contents takes rows that the relation held at the start, and changes those that follow.
	contents(c *types.Chunk, last bool) (*types.Chunk, error)
	changes(c snapshot.Changes) (*types.Chunk, error)
}

// A Feed is a relation's contents, if they were asked for, and then its changes. It implements
// types.Reader, whose Next waits for rows.
type Feed struct {
	caller *scope.Caller
	// subscriber is the subscription, or the transient relation of a TAIL, that keeps relation's history.
	subscriber *catalog.Relation
	relation   *catalog.Relation
	form       rowFormat
	ctx        *expr.Context
	permit     permit
	// release is set for a TAIL, and lets its transient relation be dropped.
	release func()
	// progress is nil unless a TAIL reports its progress.
	progress *tailProgress

	// contents is nil once it has been read. ahead is its next chunk, read early to know which is the last.
	contents types.Reader
	ahead    *types.Chunk
	// changes is nil if the relation cannot change.
	changes *snapshot.Feed
	// returned holds rows that were taken but not sent. They are given again first.
	returned []*types.Chunk
	loan     loan
	// held counts the rows in ahead, returned and loan, and rewinding the changes that AS OF undoes.
	held, rewinding memory.Account
	// failure is an error that has lost rows, after which the feed cannot go on.
	failure error
}

// Subscriber returns the subscription that the feed reads, or the transient relation of its TAIL.
func (f *Feed) Subscriber() *catalog.Relation { return f.subscriber }

func newFeed(sc *scope.Scope, subscriber *catalog.Relation, form rowFormat) *Feed {
	return &Feed{
		caller:     sc.Caller,
		subscriber: subscriber,
		relation:   sc.Catalog.Relation(subscriber.Feed.Of),
		form:       form,
		held:       sc.Caller.Memory.Queries.Open(),
		rewinding:  sc.Caller.Memory.Queries.Open(),
		ctx:        sc.Evaluation(nil),
		permit:     permit{who: sc.Caller.Settings.Who},
	}
}

func visibleFields(r *catalog.Relation) (fields []types.Field) {
	for _, i := range r.Visible() {
		fields = append(fields, types.Field{Name: r.Columns[i].Name, Type: r.Columns[i].Type})
	}
	return fields
}

// IsTail reports whether the feed is a TAIL's, and not a subscription cursor's.
func (f *Feed) IsTail() bool { return f.subscriber.IsTransient() }

// Result returns the feed as the result of a statement, whose rows end only if the relation cannot change.
func (f *Feed) Result() *result.Result {
	return &result.Result{
		Tag:     "TAIL",
		Counted: true,
		Columns: f.form.columns(visibleFields(f.relation)),
		Ctx:     f.ctx,
		Rows:    f,
	}
}

// readContents has the feed start with what the relation holds at present.
func (f *Feed) readContents(sc *scope.Scope) error {
	cancel := sc.Caller.Cancel
	if err := sc.Snapshot.Pin(cancel); err != nil {
		return err
	}
	if err := sc.Snapshot.Await(cancel, []catalog.ID{f.relation.ID}, false); err != nil {
		return err
	}
	if err := query.CheckViewErrors(sc, f.relation); err != nil {
		return err
	}
	f.contents = sc.Snapshot.Hold(sc.Snapshot.Scan(f.relation, f.relation.Visible(), nil))
	return nil
}

// follow has the feed go on with the changes after a position.
func (f *Feed) follow(from snapshot.Position) {
	f.changes = snapshot.Follow(f.caller.Cluster, f.subscriber, f.relation.Visible(), from, f.caller.Memory.Queries)
}

// poll returns the next rows, or nil if there are none yet.
func (f *Feed) poll() (*types.Chunk, error) {
	c, err := f.pollUnchecked()
	if refusal := f.permit.check(f.caller.Cluster.Catalog(), f.subscriber); refusal != nil {
		if c != nil {
			f.returned = slices.Insert(f.returned, 0, c)
		}
		return nil, refusal
	}
	return c, err
}

func (f *Feed) pollUnchecked() (*types.Chunk, error) {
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

func (f *Feed) nextContents() (c *types.Chunk, err error) {
	c = f.ahead
	f.ahead, err = f.contents.Next()
	if err != nil || f.ahead == nil {
		f.contents.Close()
		f.contents = nil
		f.rewinding.Close()
	}
	if c == nil || err != nil {
		return nil, err
	}
	return f.form.contents(c, f.ahead == nil)
}

// await returns the next rows. It returns nil if the feed has ended, or if none come within a time, which may
// be env.Forever.
func (f *Feed) await(patience time.Duration) (*types.Chunk, error) {
	s := f.caller
	for began := s.Env.Monotonic(); ; {
		if c, err := f.poll(); c != nil || err != nil || f.changes == nil {
			return c, err
		}
		wait := f.progress.untilDue()
		if patience != env.Forever {
			left := patience - (s.Env.Monotonic() - began)
			if left <= 0 {
				return nil, nil
			}
			if wait == env.Forever || left < wait {
				wait = left
			}
		}
		s.Client.Flush()
		if err := f.changes.Wait(s.Cancel, wait); err != nil {
			return nil, err
		}
	}
}

// Next implements types.Reader.
func (f *Feed) Next() (*types.Chunk, error) {
	f.beforeReading()
	if err := f.reserve(0); err != nil {
		return nil, err
	}
	defer f.recount()
	return f.await(env.Forever)
}

// keptBytes returns the size of the rows that the feed has read, and that the client has yet to get for certain.
func (f *Feed) keptBytes() int {
	size := f.loan.bytes
	for _, c := range f.returned {
		size += c.SizeBytes()
	}
	if f.ahead != nil {
		size += f.ahead.SizeBytes()
	}
	return size
}

// reserve makes sure that there is room to read on, while a FETCH holds so many bytes. Nothing is lost if there is not.
func (f *Feed) reserve(fetchedBytes int) error {
	const leastChunkBytes = 16 << 10
	if len(f.returned) > 0 { // those come first, and are counted already
		return nil
	}
	return f.held.Resize(int64(f.keptBytes()+fetchedBytes+leastChunkBytes), "the rows of a TAIL or subscription")
}

// recount brings the account up to date. While many chunks wait to be given again it stays as it is, since
// adding them up for each FETCH would take long.
func (f *Feed) recount() {
	const fewChunks = 16
	if len(f.returned) <= fewChunks {
		f.held.Count(int64(f.keptBytes()))
	}
}

// Close implements types.Reader.
func (f *Feed) Close() {
	f.held.Close()
	f.rewinding.Close()
	if f.changes != nil {
		f.changes.Close()
	}
	if f.contents != nil {
		f.contents.Close()
		f.contents = nil
	}
	if f.release != nil {
		f.release()
		f.release = nil
	}
}
