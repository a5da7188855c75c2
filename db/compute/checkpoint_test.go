package compute

import (
	"testing"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/storage"
)

// The steps of a backfill are not logged if its sink has snapshot = 'false'.
func TestEarlyPartsAreLoggedOnlyIfTheStepIs(t *testing.T) {
	for logged, want := range map[bool]int{false: 0, true: 2} {
		checkpoint := actorCheckpoint{step: &protocol.Step{Log: logged}, earlyLog: []storage.Blob{{Size: 1}, {Size: 2}}}
		var done protocol.StepDone
		if err := checkpoint.addTo(nil, &done); err != nil || len(done.Log) != want {
			t.Errorf("with Log %v, the report has %d parts and the error %v", logged, len(done.Log), err)
		}
	}
}
