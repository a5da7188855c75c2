package workload

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/world"
)

// The claims workload has clients race to insert the same keys into a table that refuses a taken one. It
// checks that at most one insert of a key is acknowledged, and that the key keeps that insert's row.

// claims never updates or deletes, so the model is the winner of each key.
type claims struct {
	world *world.World
	// attempts numbers the inserts, and winners has the acknowledged one of each key, or 0.
	attempts int
	winners  []int
}

func newClaims(sim *harness.Simulation) harness.Workload {
	return &claims{world: sim.World, winners: []int{0}}
}

func (*claims) Schema() []string {
	return []string{"CREATE TABLE claim (" + model.Columns + ", PRIMARY KEY (id))"}
}

func (w *claims) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "claimant1", Pace: time.Second, Step: w.claim},
		{Name: "claimant2", Pace: time.Second, Step: w.claim},
		{Name: "claimant3", Pace: time.Second, Step: w.claim},
	}
}

// claim inserts the newest key, which all want until one has learned that it is taken.
func (w *claims) claim(c *harness.Client) (err error) {
	w.attempts++
	id, attempt := len(w.winners)-1, w.attempts
	if w.world.Rand.IntN(4) == 0 {
		id = w.world.Rand.IntN(len(w.winners))
	}
	insert := fmt.Sprintf("INSERT INTO claim VALUES (%d, %d, 0)", id, attempt)
	if w.world.Rand.IntN(2) == 0 {
		_, err = c.Query(insert)
	} else {
		_, err = c.Transact(insert, "SELECT 1")
	}
	if err == nil {
		if w.winners[id] != 0 {
			return constraintsHold.Violated("inserts %d and %d both took key %d", w.winners[id], attempt, id)
		}
		w.winners[id] = attempt
	}
	taken := err == nil || sqlerr.Is(err, sqlerr.UniqueViolation)
	if taken && id == len(w.winners)-1 {
		w.winners = append(w.winners, 0)
	}
	return except(err, sqlerr.UniqueViolation)
}

func (w *claims) Verify(c *harness.Client) error {
	won := "(0, 0)"
	for id, attempt := range w.winners {
		won += fmt.Sprintf(", (%d, %d)", id, attempt)
	}
	return expectNone(c, "SELECT won.id::bigint AS id, won.k::bigint AS k, 0::bigint AS v FROM (VALUES "+won+") won (id, k) "+
		"LEFT JOIN claim ON claim.id = won.id WHERE won.k > 0 AND claim.k IS DISTINCT FROM won.k")
}
