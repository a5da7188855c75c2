package workload

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The sequences workload has clients draw from one sequence, by nextval and by inserts, while another alters it.
// It checks that no value is given twice, and that each is above all that were given before it was asked for.

const valuesAreNew promise.Checker = "sequence-values-are-new"

// tickets has every value that a client has been told.
type tickets struct {
	world   *world.World
	given   map[int64]bool
	highest int64
}

func newTickets(sim *harness.Simulation) harness.Workload {
	return &tickets{world: sim.World, given: map[int64]bool{}}
}

func (*tickets) Schema() []string {
	return []string{"CREATE TABLE tickets (id bigserial, k bigint)"}
}

func (t *tickets) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "drawer1", Pace: time.Second, Step: t.draw},
		{Name: "drawer2", Pace: time.Second, Step: t.draw},
		{Name: "stepper", Pace: 8 * time.Second, Step: t.alter},
	}
}

func (t *tickets) draw(c *harness.Client) error {
	rows := fmt.Sprintf("generate_series(1, %d)", world.Pick(t.world, 1, 1, 3, 40))
	sql := world.Pick(t.world,
		"SELECT nextval('tickets_id_seq')",
		"SELECT nextval('tickets_id_seq') FROM "+rows,
		"INSERT INTO tickets (k) SELECT 0 FROM "+rows+" RETURNING id")
	floor := t.highest
	answer, err := c.Query(sql)
	if err != nil {
		return err
	}
	for _, row := range answer.Rows {
		value, err := strconv.ParseInt(row[0], 10, 64)
		if err != nil {
			return err
		}
		if t.given[value] || value <= floor {
			return valuesAreNew.Violated("%s gives %d, which is not new: %d was given before it began", sql, value, floor)
		}
		t.given[value] = true
		t.highest = max(t.highest, value)
	}
	return nil
}

func (t *tickets) alter(c *harness.Client) error {
	_, err := c.Query(fmt.Sprintf("ALTER SEQUENCE tickets_id_seq INCREMENT %d", world.Pick(t.world, 1, 2, 100)))
	return err
}

// Verify also sees the values of inserts that got no answer.
func (t *tickets) Verify(c *harness.Client) error {
	answer, err := c.Query("SELECT id FROM tickets GROUP BY id HAVING count(*) > 1")
	if err != nil {
		return err
	}
	if len(answer.Rows) > 0 {
		return valuesAreNew.Violated("several tickets have the ids %v", slices.Concat(answer.Rows...))
	}
	return t.draw(c)
}
