package sim

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/fuzz"
	"github.com/freshet-db/freshet/sim/world"
)

var generatedSize = fuzz.Size{Queries: 4, Changes: 16}

// generated is the workload that plays one of the fuzzer's cases, and holds each view to its query.
type generated struct {
	*world.World
	drawn *fuzz.Case
	// changes are those not yet tried. One that a fault loses is not tried again.
	changes [][]string
	// unmade are the queries still to get a view, and made those whose view was acknowledged.
	unmade, made []*fuzz.Query
}

func newGenerated(w *world.World) *generated {
	drawn := fuzz.Relational(generatedSize).Example(w.Rand.IntN(math.MaxInt32))
	return &generated{World: w, drawn: drawn, changes: drawn.Changes(), unmade: drawn.Queries}
}

func (g *generated) schema() []string { return g.drawn.Schema() }

func (g *generated) activities() []activity {
	return []activity{
		{"writer", 2 * time.Second, g.change},
		{"designer", time.Second, g.createView},
		{"checker", time.Second, g.checkOne},
	}
}

func (g *generated) change(c *client) error {
	if len(g.changes) == 0 {
		return nil
	}
	statements := g.changes[0]
	g.changes = g.changes[1:]
	if len(statements) == 0 {
		return nil
	}
	_, err := c.atomically(statements...)
	return err
}

func (g *generated) createView(c *client) error {
	if len(g.unmade) == 0 {
		return nil
	}
	q := g.unmade[0]
	g.unmade = g.unmade[1:]
	if len(q.CreateViews()) == 0 {
		return nil
	}
	for _, statement := range q.CreateViews() {
		if _, err := c.query(statement); failedOnData(err) {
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

func (g *generated) checkOne(c *client) error {
	if len(g.made) == 0 {
		return nil
	}
	return g.check(c, pick(g.World, g.made...))
}

func (g *generated) verify(c *client) error {
	for _, q := range g.made {
		if err := g.check(c, q); err != nil {
			return err
		}
	}
	return nil
}

func (g *generated) check(c *client, q *fuzz.Query) error {
	answers, err := c.atomically(fmt.Sprint("SELECT * FROM ", q.Name), q.SQL())
	if failedOnData(err) {
		return nil
	} else if err != nil {
		return err
	}
	if view, query := answers[0].forFuzz(), answers[1].forFuzz(); !q.Agree(view, query) {
		return viewEqualsQuery.violated("%s, which is %s, has %v for %v", q.Name, q.SQL(), view, query)
	}
	c.driver.Probe("checker: a generated view equalled its query")
	return nil
}

// forFuzz leaves out the types, which the extended protocol has not asked for.
func (a answer) forFuzz() (converted fuzz.Answer) {
	for _, texts := range a.rows {
		row := make([]fuzz.Value, len(texts))
		for i, text := range texts {
			row[i].Text = text
		}
		converted.Rows = append(converted.Rows, row)
	}
	for _, at := range a.nulls {
		converted.Rows[at.row][at.column].Null = true
	}
	return converted
}
