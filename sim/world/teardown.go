package world

import (
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
)

// framesPerTask is how much of each stack a hang report shows.
const framesPerTask = 5

// teardown unwinds every task, and returns a line for each that was parked on a live node.
func (w *World) teardown() string {
	var report strings.Builder
	for _, id := range slices.Sorted(maps.Keys(w.tasks)) {
		t := w.tasks[id]
		w.current = t
		// The task's Goexit spreads to whoever stops it, so that must be a goroutine of its own.
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			t.stop()
		}()
		<-stopped
		if !t.node.dead {
			fmt.Fprintf(&report, "  %s/%s:%s\n", t.node.name, t.name, describeCallers(t.callers))
		}
	}
	w.current, w.tasks = nil, nil
	return report.String()
}

// describeCallers names the innermost frames above the waiting machinery.
func describeCallers(callers []uintptr) (text string) {
	frames := runtime.CallersFrames(callers)
	for shown, more := 0, len(callers) > 0; more && shown < framesPerTask; {
		var frame runtime.Frame
		frame, more = frames.Next()
		folder := path.Base(path.Dir(frame.File))
		file := path.Base(frame.File)
		if !slices.Contains([]string{"world", "env", "iter", "runtime"}, folder) || strings.HasSuffix(file, "_test.go") {
			text += fmt.Sprintf(" %s/%s:%d", folder, file, frame.Line)
			shown++
		}
	}
	return text
}
