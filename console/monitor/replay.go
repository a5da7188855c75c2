package monitor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/sim"
)

// A Replay is a simulated run, stopped at one of its frames. What a frame shows does not depend
// on the order in which frames were visited.
type Replay struct {
	*sim.Recording
	position atomic.Int64
	// past holds, for each frame up to the furthest read, its snapshot or else the last before it.
	past []*Snapshot
}

// NewReplay starts at the first frame.
func NewReplay(recording *sim.Recording) *Replay { return &Replay{Recording: recording} }

// Position returns the index of the frame on show.
func (r *Replay) Position() int { return int(r.position.Load()) }

// Seek goes to a frame, or as near as there is one.
func (r *Replay) Seek(frame int) { r.position.Store(int64(max(min(frame, len(r.Frames)-1), 0))) }

// Read implements Source. For a frame with no leader it returns both an error and the last
// snapshot before it, if there is one.
func (r *Replay) Read(_ context.Context, want Want) (*Snapshot, error) {
	position := r.Position()
	for len(r.past) <= position {
		snapshot, err := r.take(len(r.past), Want{})
		if err != nil {
			snapshot = r.before(len(r.past))
		}
		r.past = append(r.past, snapshot)
	}
	snapshot, err := r.take(position, want)
	if down := r.Frames[position].Down; errors.Is(err, sim.ErrNoLeader) && len(down) > 0 {
		err = fmt.Errorf("%w; down: %s", err, strings.Join(down, ", "))
	}
	if err != nil {
		return r.before(position), err
	}
	return snapshot, nil
}

func (r *Replay) before(frame int) *Snapshot {
	if frame == 0 {
		return nil
	}
	return r.past[frame-1]
}

func (r *Replay) take(position int, want Want) (*Snapshot, error) {
	frame := r.Frames[position]
	at, err := frame.Clock()
	if err != nil {
		return nil, err
	}
	return Take(at, catalog.DefaultDatabase, want, func(q Query) (Rows, error) {
		rows, err := frame.Monitor(q.Relation)
		return Rows(rows), err
	}, r.before(position), 0)
}

// replayFeed holds the differences between each frame's contents and the next's.
type replayFeed struct {
	replay *Replay
	job    catalog.ID
	// changes and contents are as of the frame before next.
	next     int
	changes  Changes
	contents [][][]byte
}

// Tail implements Source. The feed has every change since the run began.
func (r *Replay) Tail(job *Job) Feed { return &replayFeed{replay: r, job: catalog.ID(job.ID)} }

func (f *replayFeed) Changes() Changes {
	position := f.replay.Position()
	if position+1 < f.next {
		*f = replayFeed{replay: f.replay, job: f.job}
	}
	for ; f.next <= position; f.next++ {
		f.changes.Err = f.advance(f.replay.Frames[f.next])
	}
	return f.changes.newestFirst()
}

func (f *replayFeed) advance(frame *sim.Frame) error {
	at, err := frame.Clock()
	if err != nil {
		return err
	}
	rows, err := frame.Contents(f.job)
	if err != nil || rows.Columns == nil {
		return err
	}
	if len(rows.Columns) != len(f.changes.Columns) {
		f.changes.Recent, f.contents = nil, nil
	}
	copies := map[string]int{}
	for _, row := range f.contents {
		copies[identity(row)]--
	}
	for _, row := range rows.Values {
		copies[identity(row)]++
	}
	for _, row := range append(f.contents, rows.Values...) {
		if key := identity(row); copies[key] != 0 {
			f.changes.add(at, copies[key], row)
			delete(copies, key)
		}
	}
	f.changes.Columns, f.contents = rows.Columns, rows.Values
	return nil
}

// identity tells rows apart, and NULL from the empty string.
func identity(row [][]byte) string { return fmt.Sprintf("%#v", row) }

func (*replayFeed) Close() {}
