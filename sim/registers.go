package sim

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/freshet-db/freshet/sim/world"
)

const (
	linearizable checker = "linearizable"

	registerCount = 2
)

// An access is one statement on one register. Every value is written at most once.
type access struct {
	sql string
	// A read or a comparison that held saw the value `saw`, and one that did not saw anything but `missed`.
	saw, missed, wrote value
	// inDoubt says that it may have done nothing instead.
	inDoubt bool
}

// registerModel is what the accesses must add up to in some order that respects real time.
var registerModel = porcupine.Model{
	Init: func() any { return value(0) },
	Step: func(state, input, _ any) (bool, any) {
		held, a := state.(value), input.(access)
		if a.saw != null && a.saw != held || a.missed == held {
			return a.inDoubt, held
		}
		if a.wrote != null {
			held = a.wrote
		}
		return true, held
	},
}

// registers is the workload in which clients read, overwrite and compare-and-set the same rows. Reads
// go to the table or to a view of it.
type registers struct {
	*world.World
	histories [registerCount][]porcupine.Operation
	// latest is the value last heard of, and so a likely one to compare with.
	latest  [registerCount]value
	written value
	// clock orders the starts and ends of accesses.
	clock int64
}

func newRegisters(w *world.World) *registers { return &registers{World: w} }

func (*registers) schema() []string {
	return []string{
		"CREATE TABLE register (id bigint PRIMARY KEY, v bigint)",
		fmt.Sprintf("INSERT INTO register SELECT id, 0 FROM generate_series(0, %d) id", registerCount-1),
		"CREATE MATERIALIZED VIEW register_view AS SELECT id, max(v) AS v FROM register GROUP BY id",
	}
}

func (r *registers) activities() (activities []activity) {
	for i := range 3 {
		activities = append(activities, activity{fmt.Sprint("racer", i+1), time.Second, func(c *client) error {
			return pick(r.World, r.read, r.read, r.overwrite, r.compareAndSet)(c, r.Rand.IntN(registerCount))
		}})
	}
	return activities
}

func (r *registers) read(c *client, id int) error {
	sql := fmt.Sprintf("SELECT coalesce(max(v), -1) FROM %s WHERE id = %d", pick(r.World, "register", "register_view"), id)
	return r.record(c, id, access{sql: sql, saw: null, missed: null, wrote: null})
}

func (r *registers) overwrite(c *client, id int) error {
	r.written++
	sql := fmt.Sprintf("INSERT INTO register VALUES (%d, %v)", id, r.written)
	return r.record(c, id, access{sql: sql, saw: null, missed: null, wrote: r.written})
}

func (r *registers) compareAndSet(c *client, id int) error {
	r.written++
	sql := fmt.Sprintf("UPDATE register SET v = %v WHERE id = %d AND v = %v", r.written, id, r.latest[id])
	return r.record(c, id, access{sql: sql, saw: r.latest[id], missed: null, wrote: r.written})
}

// record runs an access, completes it by its answer, and adds it to the register's history.
func (r *registers) record(c *client, id int, a access) error {
	r.clock++
	operation := porcupine.Operation{Call: r.clock}
	answer, err := c.query(a.sql)
	r.clock++
	operation.Return = r.clock
	switch {
	case inDoubt(err) && a.wrote != null:
		a.inDoubt, operation.Return = true, math.MaxInt64
	case err != nil:
		return err
	case a.wrote == null:
		a.saw = parseValue(answer.rows[0][0])
		r.latest[id] = a.saw
	case answer.tag == "UPDATE 0":
		a.saw, a.missed, a.wrote = null, a.saw, null
	default:
		r.latest[id] = a.wrote
	}
	operation.Input = a
	r.histories[id] = append(r.histories[id], operation)
	return err
}

func (r *registers) verify(c *client) error {
	for id := range r.histories {
		if err := r.read(c, id); err != nil {
			return err
		}
		if history := r.histories[id]; !porcupine.CheckOperations(registerModel, history) {
			return linearizable.violated("no order explains these accesses, listed with when each began and ended:\n%s", describeAccesses(history))
		}
		c.driver.Probe("checker: a history was linearizable")
	}
	return nil
}

func describeAccesses(history []porcupine.Operation) string {
	var text strings.Builder
	for _, operation := range history {
		a, end, outcome := operation.Input.(access), fmt.Sprint(operation.Return), "done"
		switch {
		case a.inDoubt:
			end, outcome = "", "in doubt"
		case a.missed != null:
			outcome = "no match"
		case a.wrote == null:
			outcome = a.saw.String()
		}
		fmt.Fprintf(&text, "  %4d..%-4s %s: %s\n", operation.Call, end, a.sql, outcome)
	}
	return text.String()
}
