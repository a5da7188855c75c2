package workload

import (
	"fmt"
	"testing"

	"github.com/freshet-db/freshet/sim/drill"
)

// A table commits in the same log entry as its views, so a view that kills the process takes the table's commit with it.
func TestOnlyTheJobThatKillsItsProcessIsQuarantined(t *testing.T) {
	for _, kills := range []bool{true, false} {
		t.Run(fmt.Sprint("kills=", kills), func(t *testing.T) {
			drill.Run(t, func(d *drill.Drill) {
				w := newCrashes(d.Sim).(*crashes)
				w.kills, w.drops = kills, false
				for _, statement := range w.Schema() {
					d.Expect(statement, "")
				}
				if err := d.Sim.Eventually(func() error { return w.awaitQuarantine(d.Client) }); err != nil {
					t.Error(err)
				}
				d.Restart()
				d.Expect("SELECT string_agg(name, ',') FROM freshet.jobs WHERE state = 'paused' AND last_error IS NOT NULL", "culprit")
				w.poisoned = false
				d.Expect("ALTER MATERIALIZED VIEW culprit RESUME", "")
				d.Expect("SELECT * FROM culprit", "1")
			})
		})
	}
}
