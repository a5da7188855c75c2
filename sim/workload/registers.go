package workload

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The registers workload has clients read, overwrite and compare-and-set the same rows, and reads go to the
// table or to a view of it. It checks that the history of each row is linearizable: some order of the accesses
// that respects real time explains every answer.

const (
	linearizable promise.Checker = "linearizable"

	registerCount = 2
)

// An access is one statement on one register. Every value is written at most once.
type access struct {
	sql string
	// saw is the value that a read returned, or that a successful compare-and-set found. missed is the
	// value that a failed one did not find. wrote is the value stored. Each is Null if it does not apply.
	saw, missed, wrote model.Value
	// inDoubt says that it may have done nothing instead.
	inDoubt bool
}

// registerModel is what the accesses must add up to in some order that respects real time.
var registerModel = porcupine.Model{
	Init: func() any { return model.Value(0) },
	Step: func(state, input, _ any) (bool, any) {
		held, a := state.(model.Value), input.(access)
		if a.saw != model.Null && a.saw != held || a.missed == held {
			return a.inDoubt, held
		}
		if a.wrote != model.Null {
			held = a.wrote
		}
		return true, held
	},
}

// registers has the history of each register.
type registers struct {
	world     *world.World
	histories [registerCount][]porcupine.Operation
	// latest is the value last heard of, and so a likely one to compare with.
	latest  [registerCount]model.Value
	written model.Value
	// clock orders the starts and ends of accesses.
	clock int64
}

func newRegisters(sim *harness.Simulation) harness.Workload { return &registers{world: sim.World} }

func (*registers) Schema() []string {
	return []string{
		"CREATE TABLE register (id bigint PRIMARY KEY, v bigint) ON CONFLICT OVERWRITE",
		fmt.Sprintf("INSERT INTO register SELECT id, 0 FROM generate_series(0, %d) id", registerCount-1),
		"CREATE MATERIALIZED VIEW register_view AS SELECT id, max(v) AS v FROM register GROUP BY id",
	}
}

func (r *registers) Activities() (activities []harness.Activity) {
	for i := range 3 {
		activities = append(activities, harness.Activity{
			Name: fmt.Sprint("racer", i+1),
			Pace: time.Second,
			Step: func(c *harness.Client) error {
				access := world.Pick(r.world, r.read, r.read, r.overwrite, r.compareAndSet)
				return access(c, r.world.Rand.IntN(registerCount))
			},
		})
	}
	return activities
}

func (r *registers) read(c *harness.Client, id int) error {
	sql := fmt.Sprintf("SELECT coalesce(max(v), -1) FROM %s WHERE id = %d", world.Pick(r.world, "register", "register_view"), id)
	return r.record(c, id, access{sql: sql, saw: model.Null, missed: model.Null, wrote: model.Null})
}

func (r *registers) overwrite(c *harness.Client, id int) error {
	r.written++
	sql := fmt.Sprintf("INSERT INTO register VALUES (%d, %v)", id, r.written)
	return r.record(c, id, access{sql: sql, saw: model.Null, missed: model.Null, wrote: r.written})
}

func (r *registers) compareAndSet(c *harness.Client, id int) error {
	r.written++
	sql := fmt.Sprintf("UPDATE register SET v = %v WHERE id = %d AND v = %v", r.written, id, r.latest[id])
	return r.record(c, id, access{sql: sql, saw: r.latest[id], missed: model.Null, wrote: r.written})
}

// record runs an access, completes it by its answer, and adds it to the register's history.
func (r *registers) record(c *harness.Client, id int, a access) error {
	r.clock++
	operation := porcupine.Operation{Call: r.clock}
	answer, err := c.Query(a.sql)
	r.clock++
	operation.Return = r.clock
	switch {
	case harness.InDoubt(err) && a.wrote != model.Null:
		a.inDoubt, operation.Return = true, math.MaxInt64
	case err != nil:
		return err
	case a.wrote == model.Null:
		a.saw = model.ParseValue(answer.Rows[0][0])
		r.latest[id] = a.saw
	case answer.Tag == "UPDATE 0":
		a.saw, a.missed, a.wrote = model.Null, a.saw, model.Null
	default:
		r.latest[id] = a.wrote
	}
	operation.Input = a
	r.histories[id] = append(r.histories[id], operation)
	return err
}

func (r *registers) Verify(c *harness.Client) error {
	for id := range r.histories {
		if err := r.read(c, id); err != nil {
			return err
		}
		if history := r.histories[id]; !porcupine.CheckOperations(registerModel, history) {
			return linearizable.Violated("no order explains these accesses, listed with when each began and ended:\n%s",
				describeAccesses(history))
		}
		c.Probe("checker: a history was linearizable")
	}
	return nil
}

func describeAccesses(history []porcupine.Operation) string {
	var text strings.Builder
	for _, operation := range history {
		a := operation.Input.(access)
		end := fmt.Sprint(operation.Return)
		outcome := "done"
		switch {
		case a.inDoubt:
			end, outcome = "", "in doubt"
		case a.missed != model.Null:
			outcome = "no match"
		case a.wrote == model.Null:
			outcome = a.saw.String()
		}
		fmt.Fprintf(&text, "  %4d..%-4s %s: %s\n", operation.Call, end, a.sql, outcome)
	}
	return text.String()
}
