package record

import (
	"slices"
	"testing"

	"github.com/freshet-db/freshet/sim"
)

func TestWatchingDoesNotChangeASeed(t *testing.T) {
	incidents, jobs := 0, 0
	for seed := uint64(1); seed <= 2 || incidents == 0; seed++ {
		unwatched := sim.Run(seed, sim.Options{})
		recording := Seed(seed, sim.Options{})
		defer recording.Close()
		if recording.Result.Trace != unwatched.Trace || !slices.Equal(recording.Result.Timeline, unwatched.Timeline) {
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
