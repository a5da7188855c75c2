package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The views workload creates and drops random views over the other workloads' relations, and over each other.
// It checks that a view equals its query: the view, its inputs and the same query run as a batch are read at
// one epoch, and compared with the model's answer.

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

// A view is a shape with its inputs. Later views can read it as a relation.
type view struct {
	relation  relation
	shape     model.Shape
	inputs    [2]*relation // equal if the shape has one
	existence existence
}

func (v *view) query() string {
	return strings.NewReplacer("$a", v.inputs[0].name, "$b", v.inputs[1].name).Replace(v.shape.SQL)
}

func (v *view) create() string {
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s", v.relation.name, v.query())
}

func (v *view) readsSource() bool { return v.inputs[0].source || v.inputs[1].source }

// views has every view that has been drawn, whether or not it exists.
type views struct {
	world *world.World
	bases []*relation
	all   []*view // each after its inputs; no name is used twice
}

func newViews(sim *harness.Simulation) harness.Workload {
	return &views{world: sim.World, bases: providedRelations(sim)}
}

func (vs *views) Schema() (statements []string) {
	for range initialViews {
		v := vs.draw()
		v.existence = present
		statements = append(statements, v.create())
	}
	return statements
}

func (vs *views) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "designer", Pace: 3 * time.Second, Step: vs.redesign},
		{Name: "checker1", Pace: time.Second, Step: vs.checkOne},
		{Name: "checker2", Pace: 2 * time.Second, Step: vs.checkOne},
	}
}

func (vs *views) present() []*view {
	return slices.DeleteFunc(slices.Clone(vs.all), func(v *view) bool { return v.existence != present })
}

func (vs *views) draw() *view {
	v := &view{shape: world.Pick(vs.world, model.Shapes...)}
	candidates := slices.Clone(vs.bases)
	for _, other := range vs.present() {
		if !other.relation.large || !v.shape.Multiplies {
			candidates = append(candidates, &other.relation)
		}
	}
	a := world.Pick(vs.world, candidates...)
	b := a
	if strings.Contains(v.shape.SQL, "$b") {
		b = world.Pick(vs.world, candidates...)
	}
	v.inputs = [2]*relation{a, b}
	v.relation = relation{
		name:  fmt.Sprint("view", len(vs.all)),
		final: func() model.Multiset { return v.shape.Eval(a.final(), b.final()) },
		large: v.shape.Multiplies || a.large || b.large,
	}
	vs.all = append(vs.all, v)
	return v
}

// redesign drops a view or creates one. The more there are, the likelier it is to drop.
func (vs *views) redesign(c *harness.Client) error {
	if existing := vs.present(); vs.world.Rand.IntN(maxViews) < len(existing)-1 {
		return vs.drop(c, world.Pick(vs.world, existing...))
	}
	if _, err := c.Query(fmt.Sprint("SET streaming_parallelism = ", world.Pick(vs.world, 0, 0, 1, 2, 5))); err != nil {
		return err
	}
	v := vs.draw()
	if _, err := c.Query(v.create()); err != nil {
		c.Probe("client: CREATE in doubt")
		return err
	}
	v.existence = present
	return vs.check(c, v, false)
}

// drop drops a view with CASCADE, and marks all that depend on it.
func (vs *views) drop(c *harness.Client, target *view) error {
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
	if err := c.Connect(); err != nil {
		return err
	}
	mark(uncertain)
	_, err := c.Query(fmt.Sprintf("DROP MATERIALIZED VIEW %s CASCADE", target.relation.name))
	if err == nil {
		mark(absent)
	}
	return err
}

func (vs *views) checkOne(c *harness.Client) error {
	candidates := vs.present()
	if len(candidates) == 0 || vs.world.Chance(0.2) {
		candidates = vs.all
	}
	return vs.check(c, world.Pick(vs.world, candidates...), false)
}

func (vs *views) Verify(c *harness.Client) error {
	for _, v := range vs.all {
		if err := vs.check(c, v, true); err != nil {
			return err
		}
	}
	return nil
}

// check reads a view with its inputs and its query. If final, it must also equal what the models of the other
// workloads imply.
func (vs *views) check(c *harness.Client, v *view, final bool) error {
	before := v.existence
	froms := []string{v.relation.name}
	if before != absent && !v.readsSource() {
		froms = append(froms, v.inputs[0].name, v.inputs[1].name, fmt.Sprintf("(%s) q", v.query()))
	}
	reads, err := c.ReadTogether(froms...)
	switch {
	case harness.HasCode(err, sqlerr.UndefinedTable, sqlerr.ObjectNotInPrerequisiteState):
		if before == present && v.existence == present {
			return promise.AcknowledgedSurvives.Violated("%s was created, and is not there: %v", v.relation.name, err)
		}
		if final && !harness.HasCode(err, sqlerr.UndefinedTable) {
			return promise.AcknowledgedSurvives.Violated("%s is neither absent nor complete (%w): %v",
				v.relation.name, promise.ErrBehind, err)
		}
		return nil
	case err != nil:
		return err
	case before == absent:
		return promise.AcknowledgedSurvives.Violated("%s was dropped, and is still there", v.relation.name)
	}
	if len(reads) > 1 {
		want := v.shape.Eval(reads[1], reads[2])
		if !reads[0].Equal(want) {
			return promise.ViewEqualsQuery.Violated("%s, which is %s: %s", v.relation.name, v.query(), reads[0].DifferenceFrom(want))
		}
		if !reads[3].Equal(want) {
			return promise.ViewEqualsQuery.Violated("the batch query %s: %s", v.query(), reads[3].DifferenceFrom(want))
		}
		c.Probe("checker: a view equalled its query")
	}
	if final && !reads[0].Equal(v.relation.final()) {
		return promise.ViewEqualsQuery.Violated("%s, which is %s, has %w: %s",
			v.relation.name, v.query(), promise.ErrBehind, reads[0].DifferenceFrom(v.relation.final()))
	}
	return nil
}
