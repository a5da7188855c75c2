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

// The jobs workload does what an operator would: it throttles, pauses, rescales, replaces and cancels views.
// It checks that a view equals its query throughout. While a replacement is under way or in doubt, that may be
// any of several queries. A copy of the view must always equal it.

// A definition is one query that a managed view has had, or may have.
type definition struct {
	sql    string
	inputs [2]string
	eval   func(a, b model.Multiset) model.Multiset
	// inDoubt says that its statement was not answered, and so may take effect at any time.
	inDoubt bool
	// retired says that a later definition is known to have taken its place.
	retired bool
}

// A managedView is one that this workload throttles, pauses, rescales, replaces or cancels.
type managedView struct {
	name string
	// wrap turns a shape into the view's query. A view with a copy must keep its key, or lack of one.
	wrap        func(model.Shape) model.Shape
	copied      bool
	inputs      []string
	definitions []*definition
	existence   existence
	// cancelled says that CANCEL JOBS has been sent for one of its replacements.
	cancelled bool
}

// jobs has the views: lasting ones, which are replaced, and filled ones, which backfill slowly and may be
// cancelled.
type jobs struct {
	world           *world.World
	lasting, filled []*managedView
}

func newJobs(sim *harness.Simulation) harness.Workload {
	tables := tableNames[:]
	return &jobs{world: sim.World, lasting: []*managedView{
		// The first may come to read a view that is younger than itself.
		{name: "grouped", wrap: groupedByKey, copied: true, inputs: tables},
		{name: "doubled", wrap: twice, copied: true, inputs: tables},
		{name: "bare", wrap: asItIs, inputs: tables},
	}}
}

func asItIs(s model.Shape) model.Shape { return s }

func groupedByKey(s model.Shape) model.Shape {
	return model.Shape{
		SQL:  fmt.Sprintf("SELECT count(*) AS id, k, sum(v)::bigint AS v FROM (%s) s GROUP BY k", s.SQL),
		Eval: func(a, b model.Multiset) model.Multiset { return model.PerKey(model.CountAndSum)(s.Eval(a, b), nil) },
	}
}

func twice(s model.Shape) model.Shape {
	return model.Shape{
		SQL:  fmt.Sprintf("(%s) UNION ALL (%[1]s)", s.SQL),
		Eval: func(a, b model.Multiset) model.Multiset { return slices.Repeat(s.Eval(a, b), 2) },
	}
}

// define draws another query for a view, and returns it as a statement.
func (j *jobs) define(v *managedView, options string) (*definition, string) {
	s := v.wrap(world.Pick(j.world, model.Shapes...))
	d := &definition{
		inputs: [2]string{world.Pick(j.world, v.inputs...), world.Pick(j.world, tableNames[:]...)},
		eval:   s.Eval,
	}
	d.sql = strings.NewReplacer("$a", d.inputs[0], "$b", d.inputs[1]).Replace(s.SQL)
	v.definitions = append(v.definitions, d)
	return d, fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s %s AS %s", v.name, options, d.sql)
}

func (j *jobs) Schema() (statements []string) {
	for _, v := range j.lasting {
		_, create := j.define(v, "")
		v.existence = present
		statements = append(statements, create)
		if v.copied {
			statements = append(statements, fmt.Sprintf("CREATE MATERIALIZED VIEW %s_copy AS SELECT * FROM %[1]s", v.name))
		}
	}
	j.lasting[0].inputs = append(tableNames[:], "youngest")
	return append(statements, "CREATE MATERIALIZED VIEW youngest AS SELECT * FROM heap")
}

func (j *jobs) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "replacer", Pace: 3 * time.Second, Step: j.replace},
		{Name: "filler", Pace: 4 * time.Second, Step: j.fill},
		{Name: "operator", Pace: 2 * time.Second, Step: j.alter},
		{Name: "canceller", Pace: 6 * time.Second, Step: j.cancel},
		{
			Name: "inspector",
			Pace: time.Second,
			Step: func(c *harness.Client) error { return j.check(c, j.pickView(), false) },
		},
	}
}

func (j *jobs) all() []*managedView { return slices.Concat(j.lasting, j.filled) }

func (j *jobs) pickView() *managedView { return world.Pick(j.world, j.all()...) }

// create runs CREATE OR REPLACE, and records what its answer tells of the view's query.
func (j *jobs) create(c *harness.Client, v *managedView, background bool, rate int) error {
	settings := fmt.Sprintf("SELECT set_config('background_ddl', '%v', false), "+
		"set_config('streaming_parallelism_for_backfill', '%s', false)",
		background, world.Pick(j.world, "default", "1", "3"))
	if _, err := c.Query(settings); err != nil {
		return err
	}
	d, statement := j.define(v, fmt.Sprintf("WITH (backfill_rate_limit = %d)", rate))
	_, err := c.Query(statement)
	switch {
	case harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState):
		// It was refused, or it was interrupted by a pause and may have switched before it was dropped.
		return nil
	case harness.HasCode(err, sqlerr.QueryCanceled) && v.cancelled:
		return nil
	case err != nil:
		d.inDoubt = harness.InDoubt(err)
	case !background:
		c.Probe("client: a view was replaced")
		for _, earlier := range v.definitions {
			earlier.retired = earlier != d && !earlier.inDoubt
		}
	}
	return err
}

func (j *jobs) replace(c *harness.Client) error {
	return j.create(c, world.Pick(j.world, j.lasting...), j.world.Chance(0.4), world.Pick(j.world, -1, -1, 50))
}

// fill creates a view with a slow backfill, and drops the one from three steps ago.
func (j *jobs) fill(c *harness.Client) error {
	if n := len(j.filled); n > 2 && j.filled[n-3].existence != absent {
		old := j.filled[n-3]
		old.existence = uncertain
		_, err := c.Query("DROP MATERIALIZED VIEW IF EXISTS " + old.name)
		if err == nil && !slices.ContainsFunc(old.definitions, func(d *definition) bool { return d.inDoubt }) {
			old.existence = absent
		}
	}
	v := &managedView{name: fmt.Sprint("filled", len(j.filled)), wrap: asItIs, inputs: tableNames[:]}
	j.filled = append(j.filled, v)
	err := j.create(c, v, true, world.Pick(j.world, 0, 3, 20))
	if err == nil {
		v.existence = present
	}
	return err
}

// alter rescales, throttles or pauses a job, or rescales a fragment.
func (j *jobs) alter(c *harness.Client) error {
	view := "ALTER MATERIALIZED VIEW IF EXISTS " + j.pickView().name
	policy := world.Pick(j.world, "1", "2", "5", "adaptive", "bounded(2)", "ratio(0.5)")
	switch j.world.Rand.IntN(5) {
	case 0:
		return c.QueryEach(view + " SET PARALLELISM = " + policy)
	case 1:
		return c.QueryEach(fmt.Sprintf("ALTER TABLE %s SET PARALLELISM = %s", world.Pick(j.world, tableNames[:]...), policy))
	case 2:
		return c.QueryEach(view + " SET BACKFILL_RATE_LIMIT = " + world.Pick(j.world, "10", "100", "DEFAULT"))
	case 3:
		sleep := fmt.Sprintf("SELECT pg_sleep(%f)", j.world.Between(0, 3*time.Second).Seconds())
		return c.QueryEach(view+" PAUSE", sleep, view+" RESUME")
	}
	fragments, err := c.Query("SELECT id FROM freshet.fragments, " +
		"(SELECT count(*) FROM freshet.jobs, freshet.backfills) watched WHERE distribution = 'hash'")
	if err == nil {
		_, err = c.Query(fmt.Sprintf("ALTER FRAGMENT %s SET PARALLELISM = %s",
			world.Pick(j.world, fragments.Rows...)[0], world.Pick(j.world, "1", "3", "DEFAULT")))
	}
	if harness.HasCode(err, sqlerr.UndefinedObject) {
		return nil // it has been dropped or replaced
	}
	return err
}

func (j *jobs) cancel(c *harness.Client) error {
	v := j.pickView()
	shown, err := c.Query(fmt.Sprintf("SHOW JOBS LIKE '%% VIEW %s %%'", v.name))
	if err != nil || len(shown.Rows) == 0 || v.existence != present {
		return err
	}
	if slices.Contains(j.lasting, v) {
		v.cancelled = true
		return c.QueryEach("CANCEL JOBS " + shown.Rows[0][0])
	}
	v.existence = uncertain
	cancelled, err := c.Query("CANCEL JOBS " + shown.Rows[0][0])
	if len(cancelled.Rows) > 0 && err == nil {
		c.Probe("client: a backfill was cancelled")
		v.existence = absent
	}
	return err
}

func (j *jobs) Verify(c *harness.Client) error {
	for _, v := range j.all() {
		view := "ALTER MATERIALIZED VIEW IF EXISTS " + v.name
		if err := c.QueryEach(view+" RESUME", view+" SET BACKFILL_RATE_LIMIT = DEFAULT"); err != nil {
			return err
		}
	}
	if unfinished, err := c.Query("SHOW JOBS"); err != nil {
		return err
	} else if len(unfinished.Rows) > 0 {
		return promise.Progress.Violated("a job is %w: %v", promise.ErrBehind, unfinished.Rows[0])
	}
	for _, v := range j.all() {
		if err := j.check(c, v, true); err != nil {
			return err
		}
	}
	return nil
}

// check reads a view together with its copy and the inputs of every query that it may have.
func (j *jobs) check(c *harness.Client, v *managedView, final bool) error {
	before := v.existence
	known := len(v.definitions)
	possible := slices.DeleteFunc(slices.Clone(v.definitions), func(d *definition) bool { return d.retired })
	froms := slices.Concat([]string{v.name}, v.inputs)
	if v.copied {
		froms = append(froms, v.name+"_copy")
	}
	reads, err := c.ReadTogether(froms...)
	switch {
	case harness.HasCode(err, sqlerr.UndefinedTable):
		if before == present && v.existence == present {
			return promise.AcknowledgedSurvives.Violated("%s was created, and is not there: %v", v.name, err)
		}
		return nil
	case harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState):
		if final {
			return promise.Progress.Violated("%s is %w: %v", v.name, promise.ErrBehind, err)
		}
		return nil
	case err != nil:
		return err
	case before == absent:
		return promise.AcknowledgedSurvives.Violated("%s was cancelled or dropped, and is still there", v.name)
	case v.copied && !reads[len(reads)-1].Equal(reads[0]):
		return promise.ViewEqualsQuery.Violated("%s_copy: %s", v.name, reads[len(reads)-1].DifferenceFrom(reads[0]))
	}
	result := func(d *definition) model.Multiset {
		return d.eval(reads[slices.Index(froms, d.inputs[0])], reads[slices.Index(froms, d.inputs[1])])
	}
	possible = append(possible, v.definitions[known:]...)
	if !slices.ContainsFunc(possible, func(d *definition) bool { return result(d).Equal(reads[0]) }) {
		last := possible[len(possible)-1]
		return promise.ViewEqualsQuery.Violated("%s equals none of its %d possible queries. For %s, %s",
			v.name, len(possible), last.sql, reads[0].DifferenceFrom(result(last)))
	}
	c.Probe("checker: a steered view equalled its query")
	return nil
}
