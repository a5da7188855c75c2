package record

import (
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/sim"
)

// sameButForStack ignores the stack of a logged panic, whose goroutine and addresses differ from run to run.
func sameButForStack(a, b string) bool {
	a, _, _ = strings.Cut(a, " stack=")
	b, _, _ = strings.Cut(b, " stack=")
	return a == b
}

func TestWatchingDoesNotChangeASeed(t *testing.T) {
	incidents, jobs := 0, 0
	for seed := uint64(1); seed <= 2 || incidents == 0; seed++ {
		unwatched := sim.Run(seed, sim.Options{})
		recording := Seed(seed, sim.Options{})
		defer recording.Close()
		if recording.Result.Trace != unwatched.Trace || !slices.EqualFunc(recording.Result.Timeline, unwatched.Timeline, sameButForStack) {
			t.Fatalf("seed %d: watching changed trace %x to %x, or the timeline", seed, unwatched.Trace, recording.Result.Trace)
		}
		if down := recording.Frames[len(recording.Frames)-1].Down; down != nil {
			t.Errorf("seed %d: the recording ends with %v down", seed, down)
		}
		incidents += len(recording.Incidents)
		if rows, err := recording.Frames[len(recording.Frames)/2].Monitor("jobs"); err == nil {
			jobs += len(rows.Values)
		}
		if seed == 20 {
			t.Fatal("no seed recorded a fault")
		}
	}
	if jobs == 0 {
		t.Error("no frame showed a job")
	}
}
