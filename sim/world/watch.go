package world

import (
	"fmt"
	"slices"
	"time"
)

// A Watcher follows a run from outside it. It is no task and has no timer, so a run is the same with
// it and without, as long as it changes nothing, draws nothing and never parks.
type Watcher interface {
	// Look is called before each decision of the scheduler, when no task is running.
	Look()
	// Incident hears what Announce says, with durations rounded for reading.
	Incident(text string)
}

// Announce is Logf for a fault or its repair, which the watcher hears of too.
func (w *World) Announce(format string, args ...any) {
	w.Logf(format, args...)
	if w.ended {
		return
	}
	w.announced = append(w.announced, w.timeline[len(w.timeline)-1])
	if w.options.Watcher != nil {
		args = slices.Clone(args)
		for i, arg := range args {
			if d, ok := arg.(time.Duration); ok {
				args[i] = d.Round(time.Millisecond)
			}
		}
		w.options.Watcher.Incident(fmt.Sprintf(format, args...))
	}
}

// Announced returns the lines of the timeline that came from Announce.
func (w *World) Announced() []string { return w.announced }
