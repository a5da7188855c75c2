package sim

import (
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

const (
	// frameInterval is the usual time between frames.
	frameInterval = 100 * time.Millisecond
	// framesPerAge thins the frames of a run that drags on: they are at least its age over this apart.
	framesPerAge = 600
)

// A Recording is a finished run that can be looked at in any order. It must be closed.
type Recording struct {
	Result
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

// Record simulates one seed as Run does, with the same trace, and keeps frames of it.
func Record(seed uint64, o Options) *Recording {
	r := &recorder{Recording: &Recording{}, archive: storage.NewMemoryBucket(), archived: map[string]bool{}}
	o.recorder = r
	r.Result = Run(seed, o)
	r.store, r.clock = storage.NewStore(r.archive, storage.Options{CacheBytes: 8 << 20}), r.simulation.driver
	// A panic may have left the leader in pieces, so the end repeats the last look.
	end := *r.Frames[len(r.Frames)-1]
	end.At = r.simulation.Now()
	r.Frames = append(r.Frames, &end)
	return r.Recording
}

// Close frees the recording's caches.
func (r *Recording) Close() { r.store.Close() }

// recorder is the world's watcher.
type recorder struct {
	*Recording
	simulation *simulation
	archive    *storage.MemoryBucket
	archived   map[string]bool
	nextFrame  time.Duration
}

// What the nemesis and the cluster say makes up the timeline of faults.
func (n *nemesis) Logf(format string, args ...any) { n.Announce(format, args...) }
func (c *cluster) Logf(format string, args ...any) { c.Announce(format, args...) }

func (r *recorder) Incident(text string) {
	// What comes before the second frame is only the cluster starting, and its last shutdown is no fault.
	if r.simulation.Now() > frameInterval && !r.simulation.cluster.ending {
		r.Incidents = append(r.Incidents, Incident{r.simulation.Now(), text})
		r.nextFrame = 0
	}
}

func (r *recorder) Look() {
	now := r.simulation.Now()
	if now < r.nextFrame || r.simulation.cluster.ending {
		return
	}
	r.nextFrame = now + max(frameInterval, now/framesPerAge)
	frame := &Frame{At: now, recording: r.Recording}
	for _, m := range r.simulation.cluster.machines {
		if !m.up() {
			frame.Down = append(frame.Down, m.name)
		} else if process, started := m.process.Get(); started {
			// A deposed leader may not know it yet.
			if s, status := process.Node.Inspect(); s != nil && (frame.state == nil || s.Leader.Term > frame.state.Leader.Term) {
				frame.state, frame.status = s, status
			}
		}
	}
	if frame.state != nil {
		frame.state.Blobs(r.keep)
	}
	r.Frames = append(r.Frames, frame)
}

func (r *recorder) keep(blob storage.Blob) {
	if blob.Object == "" || r.archived[blob.Object] {
		return
	}
	// An object that the run has lost is reported when a frame is read.
	if data, err := r.simulation.Bucket.Objects.Get(blob.Object); err == nil {
		r.archived[blob.Object] = r.archive.Create(blob.Object, data) == nil
	}
}
