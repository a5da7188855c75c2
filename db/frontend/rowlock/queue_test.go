package rowlock

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

var errWaiting = errors.New("still waiting")

// statement is a lone statement whose calls of Admit run in the background.
type statement struct {
	t      *testing.T
	holder Holder
	cancel env.Cancel
	answer env.Promise[error]
}

func write(table catalog.ID, row int64, guarded bool) client.Write {
	c := types.NewChunk([]types.Type{types.Int64}, 1)
	c.AppendRow(types.Insert, []types.Datum{types.IntDatum(row)})
	r := &catalog.Relation{ID: table, Layout: catalog.Layout{Key: []types.SortKey{{Column: 0}}}}
	return client.Write{Table: r, Chunks: []*types.Chunk{c}, Guarded: guarded}
}

func update(row int64) client.Write { return write(1, row, true) }
func insert(row int64) client.Write { return write(1, row, false) }

func (s *statement) admit(w client.Write, starved bool) *statement {
	s.answer = env.Promise[error]{}
	go func() {
		s.answer.Set(s.holder.Admit(env.Real(slog.New(slog.DiscardHandler)), &s.cancel, w, starved))
	}()
	return s
}

// is checks the answer to the last admit, once every task has gone as far as it can.
func (s *statement) is(want error) *statement {
	s.t.Helper()
	synctest.Wait()
	got, answered := s.answer.Get()
	if !answered {
		got = errWaiting
	}
	if !errors.Is(got, want) {
		s.t.Fatalf("got %v, want %v", got, want)
	}
	return s
}

// run gives a test a way to start statements on one queue, and checks that it leaves no lock.
func run(t *testing.T, test func(begin func() *statement)) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		test(func() *statement { return &statement{t: t, holder: q.Holder()} })
		if len(q.locks) > 0 {
			t.Errorf("%d locks are left", len(q.locks))
		}
	})
}

func TestWritersOfOneRowGoInOrder(t *testing.T) {
	run(t, func(begin func() *statement) {
		first := begin().admit(update(7), false).is(nil)
		second := begin().admit(update(7), false).is(errWaiting)
		third := begin().admit(update(7), false).is(errWaiting)

		first.holder.Release()
		second.is(ErrStale)
		second.admit(update(7), false).is(nil)
		third.is(errWaiting)

		second.holder.Release()
		third.is(ErrStale).holder.Release()
	})
}

func TestARowLockHoldsUpNothingElse(t *testing.T) {
	run(t, func(begin func() *statement) {
		holder := begin().admit(update(7), false).is(nil)
		begin().admit(update(8), false).is(nil).holder.Release()
		begin().admit(write(2, 7, true), false).is(nil).holder.Release()
		begin().admit(insert(7), false).is(nil)
		holder.holder.Release()
	})
}

func TestAStarvedStatementTradesItsRowForItsTable(t *testing.T) {
	run(t, func(begin func() *statement) {
		starved := begin().admit(update(7), false).is(nil)
		starved.admit(update(7), true).is(ErrStale)

		inserting := begin().admit(insert(8), false).is(errWaiting)
		updating := begin().admit(update(7), false).is(errWaiting)
		begin().admit(write(2, 8, false), false).is(nil)

		starved.admit(update(7), true).is(nil)
		starved.holder.Release()
		inserting.is(nil)
		// It found the row free, so it has no cause to start again.
		updating.is(nil).holder.Release()
	})
}

func TestACancelledWaiterLeavesTheQueue(t *testing.T) {
	run(t, func(begin func() *statement) {
		first := begin().admit(update(7), false).is(nil)
		second := begin().admit(update(7), false).is(errWaiting)
		third := begin().admit(update(7), false).is(errWaiting)

		cause := errors.New("cancelled")
		second.cancel.Fire(cause)
		second.is(cause).holder.Release()
		third.is(errWaiting)

		first.holder.Release()
		third.is(ErrStale).holder.Release()
	})
}
