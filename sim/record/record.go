// Package record runs a seed and keeps frames of it, so that the run can be looked at afterwards, in any
// order. A frame holds what the meta leader knew at one moment, and answers as a frontend would have.
// Recording does not change the run's trace.
package record

import (
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/sim"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/storage"
)

const (
	// frameInterval is the usual time between frames.
	frameInterval = 100 * time.Millisecond
	// framesPerAge makes frames sparser in a long run: the time between two is at least the run's age divided
	// by this.
	framesPerAge = 600
)

// A Recording is a finished run that can be looked at in any order. It must be closed.
type Recording struct {
	Seed   uint64
	Result sim.Result
	// Frames are in order of time. The first is at 0 and the last at the run's end.
	Frames    []*Frame
	Incidents []Incident

	// store has every object that a frame refers to, even those that the run went on to delete.
	store *storage.Store
	clock env.Env
}

// An Incident is a fault, or the repair of one.
type Incident struct {
	At   time.Duration
	Text string
}

// A Frame is what the meta leader knew at one moment.
type Frame struct {
	At time.Duration
	// Down names the machines that have no process.
	Down []string

	recording *Recording
	// state and status are nil if no node leads.
	state  *state.State
	status *protocol.Status
}

// Seed simulates one seed as sim.Run does, and keeps frames of it.
func Seed(seed uint64, o sim.Options) *Recording {
	recording := &Recording{Seed: seed}
	r := &recorder{recording: recording, archive: storage.NewMemoryBucket(), archived: map[string]bool{}}
	o.Watcher = r
	recording.Result = sim.Run(seed, o)
	recording.store = storage.NewStore(r.archive, storage.Options{CacheBytes: 8 << 20})
	recording.clock = r.simulation.Driver
	// A panic may have left the leader half changed, so the last frame is a copy of the one before.
	end := *recording.Frames[len(recording.Frames)-1]
	end.At = r.simulation.World.Now()
	recording.Frames = append(recording.Frames, &end)
	return recording
}

// Close frees the recording's caches.
func (r *Recording) Close() { r.store.Close() }

// recorder is the sim.Watcher that makes a Recording.
type recorder struct {
	recording  *Recording
	simulation *harness.Simulation
	archive    *storage.MemoryBucket
	archived   map[string]bool
	nextFrame  time.Duration
}

// Attach implements sim.Watcher.
func (r *recorder) Attach(s *harness.Simulation) { r.simulation = s }

// Incident implements world.Watcher. It also has the next Look take a frame.
func (r *recorder) Incident(text string) {
	// What comes before the second frame is only the cluster starting, and its last shutdown is no fault.
	if r.simulation.World.Now() > frameInterval && !r.simulation.Cluster.ShuttingDown {
		r.recording.Incidents = append(r.recording.Incidents, Incident{r.simulation.World.Now(), text})
		r.nextFrame = 0
	}
}

// Look implements world.Watcher. It takes a frame if one is due.
func (r *recorder) Look() {
	now := r.simulation.World.Now()
	if now < r.nextFrame || r.simulation.Cluster.ShuttingDown {
		return
	}
	r.nextFrame = now + max(frameInterval, now/framesPerAge)
	frame := &Frame{At: now, recording: r.recording}
	for _, m := range r.simulation.Cluster.Machines {
		if !m.Up() {
			frame.Down = append(frame.Down, m.Name)
		} else if running, started := m.Running(); started && running.Node.Meta() != nil {
			frame.takeFrom(running.Node.Meta())
		}
	}
	if frame.state != nil {
		frame.state.Blobs(r.keep)
	}
	r.recording.Frames = append(r.recording.Frames, frame)
}

// takeFrom fills the frame from a meta node if that leads. A deposed leader may not know it yet, so of
// two that claim to, the one with the later term counts.
func (f *Frame) takeFrom(node *meta.Node) {
	if s := node.Leading(); s != nil && (f.state == nil || s.Leader.Term > f.state.Leader.Term) {
		f.state = s
		f.status = node.StatusBetweenTasks()
	}
}

// keep copies a blob's object into the archive, before the run can delete it.
func (r *recorder) keep(blob storage.Blob) {
	if blob.Object == "" || r.archived[blob.Object] {
		return
	}
	// An object that the run has lost is reported when a frame is read.
	if data, err := r.simulation.World.Bucket.Objects.Get(blob.Object); err == nil {
		r.archived[blob.Object] = r.archive.Create(blob.Object, data) == nil
	}
}
