package workload

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/fuzz"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The generated workload plays one of the fuzzer's cases under faults: a random schema, changes and queries.
// It checks that each view equals its query.

var generatedSize = fuzz.Size{Queries: 4, Changes: 16}

// generated has the case, and how much of it has been played.
type generated struct {
	world *world.World
	drawn *fuzz.Case
	// changes are those not yet tried. One that a fault loses is not tried again.
	changes [][]string
	// unmade are the queries still to get a view, and made those whose view was acknowledged.
	unmade, made []*fuzz.Query
}

func newGenerated(sim *harness.Simulation) harness.Workload {
	drawn := fuzz.Relational(generatedSize).Example(sim.World.Rand.IntN(math.MaxInt32))
	return &generated{world: sim.World, drawn: drawn, changes: drawn.Changes(), unmade: drawn.Queries}
}

func (g *generated) Schema() []string { return g.drawn.Schema() }

func (g *generated) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "writer", Pace: 2 * time.Second, Step: g.change},
		{Name: "designer", Pace: time.Second, Step: g.createView},
		{Name: "checker", Pace: time.Second, Step: g.checkOne},
	}
}

func (g *generated) change(c *harness.Client) error {
	if len(g.changes) == 0 {
		return nil
	}
	statements := g.changes[0]
	g.changes = g.changes[1:]
	if len(statements) == 0 {
		return nil
	}
	_, err := c.Transact(statements...)
	return err
}

func (g *generated) createView(c *harness.Client) error {
	if len(g.unmade) == 0 {
		return nil
	}
	q := g.unmade[0]
	g.unmade = g.unmade[1:]
	if len(q.CreateViews()) == 0 {
		return nil
	}
	for _, statement := range q.CreateViews() {
		if _, err := c.Query(statement); failedOnData(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	g.made = append(g.made, q)
	return nil
}

func failedOnData(err error) bool {
	e, ok := errors.AsType[*sqlerr.Error](err)
	return ok && fuzz.FailsOnData(string(e.Code))
}

func (g *generated) checkOne(c *harness.Client) error {
	if len(g.made) == 0 {
		return nil
	}
	return g.check(c, world.Pick(g.world, g.made...))
}

func (g *generated) Verify(c *harness.Client) error {
	for _, q := range g.made {
		if err := g.check(c, q); err != nil {
			return err
		}
	}
	return nil
}

func (g *generated) check(c *harness.Client, q *fuzz.Query) error {
	answers, err := c.TransactOnSnapshot(fmt.Sprint("SELECT * FROM ", q.Name), q.SQL())
	if failedOnData(err) {
		return nil
	} else if err != nil {
		return err
	}
	if view, query := forFuzz(answers[0]), forFuzz(answers[1]); !q.Agree(view, query) {
		return promise.ViewEqualsQuery.Violated("%s, which is %s, has %v for %v", q.Name, q.SQL(), view, query)
	}
	c.Probe("checker: a generated view equalled its query")
	return nil
}

// forFuzz leaves out the types, which the extended protocol has not asked for.
func forFuzz(a harness.Answer) (converted fuzz.Answer) {
	for _, texts := range a.Rows {
		row := make([]fuzz.Value, len(texts))
		for i, text := range texts {
			row[i].Text = text
		}
		converted.Rows = append(converted.Rows, row)
	}
	for _, at := range a.Nulls {
		converted.Rows[at.Row][at.Column].Null = true
	}
	return converted
}
