package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

const (
	initialViews = 3
	maxViews     = 6
)

// existence is what the clients know of a view.
type existence uint8

const (
	// uncertain means that a CREATE or DROP is in flight, or was not acknowledged.
	uncertain existence = iota
	present
	absent
)

type view struct {
	relation
	shape
	inputs    [2]*relation // equal if the shape has one
	existence existence
}

func (v *view) query() string {
	return strings.NewReplacer("$a", v.inputs[0].name, "$b", v.inputs[1].name).Replace(v.sql)
}

func (v *view) create() string {
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s", v.name, v.query())
}

func (v *view) readsSource() bool { return v.inputs[0].source || v.inputs[1].source }

// views is the workload that creates, drops and checks random views over the other workloads' rows.
type views struct {
	*world.World
	bases []*relation
	all   []*view // each after its inputs; no name is used twice
}

func newViews(w *world.World, bases []*relation) *views { return &views{World: w, bases: bases} }

func (vs *views) schema() (statements []string) {
	for range initialViews {
		v := vs.draw()
		v.existence = present
		statements = append(statements, v.create())
	}
	return statements
}

func (vs *views) activities() []activity {
	return []activity{
		{"designer", 3 * time.Second, vs.redesign},
		{"checker1", time.Second, vs.checkOne},
		{"checker2", 2 * time.Second, vs.checkOne},
	}
}

func (vs *views) present() []*view {
	return slices.DeleteFunc(slices.Clone(vs.all), func(v *view) bool { return v.existence != present })
}

func (vs *views) draw() *view {
	v := &view{shape: pick(vs.World, shapes...)}
	candidates := slices.Clone(vs.bases)
	for _, other := range vs.present() {
		if !other.large || !v.multiplies {
			candidates = append(candidates, &other.relation)
		}
	}
	a := pick(vs.World, candidates...)
	b := a
	if strings.Contains(v.sql, "$b") {
		b = pick(vs.World, candidates...)
	}
	v.inputs = [2]*relation{a, b}
	v.relation = relation{
		name:  fmt.Sprint("view", len(vs.all)),
		final: func() bag { return v.eval(a.final(), b.final()) },
		large: v.multiplies || a.large || b.large,
	}
	vs.all = append(vs.all, v)
	return v
}

func (vs *views) redesign(c *client) error {
	if existing := vs.present(); vs.Rand.IntN(maxViews) < len(existing)-1 {
		return vs.drop(c, pick(vs.World, existing...))
	}
	if _, err := c.query(fmt.Sprint("SET streaming_parallelism = ", pick(vs.World, 0, 0, 1, 2, 5))); err != nil {
		return err
	}
	v := vs.draw()
	if _, err := c.query(v.create()); err != nil {
		c.driver.Probe("client: CREATE in doubt")
		return err
	}
	v.existence = present
	return vs.check(c, v, false)
}

func (vs *views) drop(c *client, target *view) error {
	doomed := []*view{target}
	for _, v := range vs.all {
		reads := func(input *view) bool { return slices.Contains(v.inputs[:], &input.relation) }
		if v.existence != absent && slices.ContainsFunc(doomed, reads) {
			doomed = append(doomed, v)
		}
	}
	mark := func(e existence) {
		for _, v := range doomed {
			v.existence = e
		}
	}
	if err := c.connect(); err != nil {
		return err
	}
	mark(uncertain)
	_, err := c.query(fmt.Sprintf("DROP MATERIALIZED VIEW %s CASCADE", target.name))
	if err == nil {
		mark(absent)
	}
	return err
}

func (vs *views) checkOne(c *client) error {
	candidates := vs.present()
	if len(candidates) == 0 || vs.Chance(0.2) {
		candidates = vs.all
	}
	return vs.check(c, pick(vs.World, candidates...), false)
}

func (vs *views) verify(c *client) error {
	for _, v := range vs.all {
		if err := vs.check(c, v, true); err != nil {
			return err
		}
	}
	return nil
}

// check reads a view with its inputs and its query. If final, it must also equal the model's.
func (vs *views) check(c *client, v *view, final bool) error {
	before, froms := v.existence, []string{v.name}
	if before != absent && !v.readsSource() {
		froms = append(froms, v.inputs[0].name, v.inputs[1].name, fmt.Sprintf("(%s) q", v.query()))
	}
	bags, err := c.readTogether(froms...)
	switch {
	case hasCode(err, sqlerr.UndefinedTable, sqlerr.ObjectNotInPrerequisiteState):
		if before == present && v.existence == present {
			return acknowledgedSurvives.violated("%s was created, and is not there: %v", v.name, err)
		}
		if final && !hasCode(err, sqlerr.UndefinedTable) {
			return acknowledgedSurvives.violated("%s is neither absent nor complete (%w): %v", v.name, errBehind, err)
		}
		return nil
	case err != nil:
		return err
	case before == absent:
		return acknowledgedSurvives.violated("%s was dropped, and is still there", v.name)
	}
	if len(bags) > 1 {
		want := v.eval(bags[1], bags[2])
		if !bags[0].equal(want) {
			return viewEqualsQuery.violated("%s, which is %s: %s", v.name, v.query(), bags[0].differenceFrom(want))
		}
		if !bags[3].equal(want) {
			return viewEqualsQuery.violated("the one-shot query %s: %s", v.query(), bags[3].differenceFrom(want))
		}
		c.driver.Probe("checker: a view equalled its query")
	}
	if final && !bags[0].equal(v.final()) {
		return viewEqualsQuery.violated("%s, which is %s, has %w: %s", v.name, v.query(), errBehind, bags[0].differenceFrom(v.final()))
	}
	return nil
}
