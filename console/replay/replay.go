// Package replay presents a recorded run of the simulator as a monitor.Source. It is the console's only link
// to the simulator.
package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/sim/record"
)

// A Replay is a simulated run, stopped at one of its frames. What a frame shows does not depend
// on the order in which frames were visited.
type Replay struct {
	// Title names the run.
	Title string
	// Times has the time of each frame, in order. The first is 0 and the last is the run's end.
	Times     []time.Duration
	Incidents []Incident
	// Err is the run's failure, or nil.
	Err error

	frames   []*record.Frame
	position atomic.Int64
	// past has a snapshot for each frame up to the furthest that has been read. For a frame with no leader,
	// that is the last snapshot before it.
	past []*monitor.Snapshot
}

// An Incident is a fault, or the repair of one.
type Incident struct {
	At   time.Duration
	Text string
}

// New returns a replay that is at its first frame. The recording must stay open while it is in use.
func New(recording *record.Recording) *Replay {
	r := &Replay{
		Title:  fmt.Sprintf("simulation of seed %d, trace %016x", recording.Seed, recording.Result.Trace),
		Err:    recording.Result.Err,
		frames: recording.Frames,
	}
	for _, frame := range recording.Frames {
		r.Times = append(r.Times, frame.At)
	}
	for _, incident := range recording.Incidents {
		r.Incidents = append(r.Incidents, Incident(incident))
	}
	return r
}

// Position returns the index of the frame on show.
func (r *Replay) Position() int { return int(r.position.Load()) }

// Seek goes to a frame, or as near as there is one.
func (r *Replay) Seek(frame int) { r.position.Store(int64(max(min(frame, len(r.frames)-1), 0))) }

// Read implements monitor.Source. For a frame with no leader it returns both an error and the last
// snapshot before it, if there is one.
func (r *Replay) Read(_ context.Context, want monitor.Want) (*monitor.Snapshot, error) {
	position := r.Position()
	for len(r.past) <= position {
		snapshot, err := r.take(len(r.past), monitor.Want{})
		if err != nil {
			snapshot = r.before(len(r.past))
		}
		r.past = append(r.past, snapshot)
	}
	snapshot, err := r.take(position, want)
	if down := r.frames[position].Down; errors.Is(err, record.ErrNoLeader) && len(down) > 0 {
		err = fmt.Errorf("%w; down: %s", err, strings.Join(down, ", "))
	}
	if err != nil {
		return r.before(position), err
	}
	return snapshot, nil
}

// before returns the snapshot of the previous frame, whose history this frame's continues.
func (r *Replay) before(frame int) *monitor.Snapshot {
	if frame == 0 {
		return nil
	}
	return r.past[frame-1]
}

func (r *Replay) take(position int, want monitor.Want) (*monitor.Snapshot, error) {
	frame := r.frames[position]
	at, err := frame.Clock()
	if err != nil {
		return nil, err
	}
	ask := func(q monitor.Query) (monitor.Rows, error) {
		rows, err := frame.Monitor(q.Relation)
		return monitor.Rows(rows), err
	}
	return monitor.Take(at, catalog.DefaultDatabase, want, ask, r.before(position), 0)
}

// feed derives a relation's changes by comparing its contents in each frame with those in the next.
type feed struct {
	replay *Replay
	job    catalog.ID
	// changes and contents are as of the frame before next.
	next     int
	changes  monitor.Changes
	contents [][][]byte
}

// Tail implements monitor.Source. The feed has every change since the run began.
func (r *Replay) Tail(job *monitor.Job) monitor.Feed {
	return &feed{replay: r, job: catalog.ID(job.ID)}
}

func (f *feed) Changes() monitor.Changes {
	position := f.replay.Position()
	if position+1 < f.next {
		*f = feed{replay: f.replay, job: f.job}
	}
	for ; f.next <= position; f.next++ {
		f.changes.Err = f.advance(f.replay.frames[f.next])
	}
	return f.changes.NewestFirst()
}

// advance adds the changes between the last frame that was seen and this one.
func (f *feed) advance(frame *record.Frame) error {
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
			f.changes.Add(at, copies[key], row)
			delete(copies, key)
		}
	}
	f.changes.Columns, f.contents = rows.Columns, rows.Values
	return nil
}

// identity tells rows apart, and NULL from the empty string.
func identity(row [][]byte) string { return fmt.Sprintf("%#v", row) }

func (*feed) Close() {}
