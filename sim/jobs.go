package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

// A definition is one query that a steered view has had, or may have.
type definition struct {
	sql    string
	inputs [2]string
	eval   func(a, b bag) bag
	// inDoubt says that its statement was not answered, and so may take effect at any time.
	inDoubt bool
	// retired says that a later definition is known to have taken its place.
	retired bool
}

// A steered view is one that the jobs workload throttles, pauses, rescales, replaces or cancels.
type steered struct {
	name string
	// wrap turns a shape into the view's query. A view with a copy must keep its key, or lack of one.
	wrap        func(shape) shape
	copied      bool
	inputs      []string
	definitions []*definition
	existence   existence
	// cancelled says that CANCEL JOBS has been sent for one of its replacements.
	cancelled bool
}

// jobs is the workload of an operator. Whatever is done to a view, it equals one of the queries
// that it may have, and its copy equals it.
type jobs struct {
	*world.World
	lasting, filled []*steered
}

func newJobs(w *world.World) *jobs {
	tables := tableNames[:]
	return &jobs{World: w, lasting: []*steered{
		// The first may come to read a view that is younger than itself.
		{name: "grouped", wrap: groupedByKey, copied: true, inputs: tables},
		{name: "doubled", wrap: twice, copied: true, inputs: tables},
		{name: "bare", wrap: asItIs, inputs: tables},
	}}
}

func asItIs(s shape) shape { return s }

func groupedByKey(s shape) shape {
	return shape{
		sql:  fmt.Sprintf("SELECT count(*) AS id, k, sum(v)::bigint AS v FROM (%s) s GROUP BY k", s.sql),
		eval: func(a, b bag) bag { return perKey(countAndSum)(s.eval(a, b), nil) },
	}
}

func twice(s shape) shape {
	return shape{sql: fmt.Sprintf("(%s) UNION ALL (%[1]s)", s.sql), eval: func(a, b bag) bag { return slices.Repeat(s.eval(a, b), 2) }}
}

// define draws another query for a view, and returns it as a statement.
func (j *jobs) define(v *steered, options string) (*definition, string) {
	s := v.wrap(pick(j.World, shapes...))
	d := &definition{inputs: [2]string{pick(j.World, v.inputs...), pick(j.World, tableNames[:]...)}, eval: s.eval}
	d.sql = strings.NewReplacer("$a", d.inputs[0], "$b", d.inputs[1]).Replace(s.sql)
	v.definitions = append(v.definitions, d)
	return d, fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW %s %s AS %s", v.name, options, d.sql)
}

func (j *jobs) schema() (statements []string) {
	for _, v := range j.lasting {
		_, create := j.define(v, "")
		v.existence, statements = present, append(statements, create)
		if v.copied {
			statements = append(statements, fmt.Sprintf("CREATE MATERIALIZED VIEW %s_copy AS SELECT * FROM %[1]s", v.name))
		}
	}
	j.lasting[0].inputs = append(tableNames[:], "youngest")
	return append(statements, "CREATE MATERIALIZED VIEW youngest AS SELECT * FROM heap")
}

func (j *jobs) activities() []activity {
	return []activity{
		{"replacer", 3 * time.Second, j.replace},
		{"filler", 4 * time.Second, j.fill},
		{"operator", 2 * time.Second, j.steer},
		{"canceller", 6 * time.Second, j.cancel},
		{"inspector", time.Second, func(c *client) error { return j.check(c, j.pickView(), false) }},
	}
}

func (j *jobs) all() []*steered { return slices.Concat(j.lasting, j.filled) }

func (j *jobs) pickView() *steered { return pick(j.World, j.all()...) }

// create runs CREATE OR REPLACE, and records what its answer tells of the view's query.
func (j *jobs) create(c *client, v *steered, background bool, rate int) error {
	settings := fmt.Sprintf("SELECT set_config('background_ddl', '%v', false), set_config('streaming_parallelism_for_backfill', '%s', false)",
		background, pick(j.World, "default", "1", "3"))
	if _, err := c.query(settings); err != nil {
		return err
	}
	d, statement := j.define(v, fmt.Sprintf("WITH (backfill_rate_limit = %d)", rate))
	_, err := c.query(statement)
	switch {
	case hasCode(err, sqlerr.ObjectNotInPrerequisiteState):
		// It was refused, or it was interrupted by a pause and may have switched before it was dropped.
		return nil
	case hasCode(err, sqlerr.QueryCanceled) && v.cancelled:
		return nil
	case err != nil:
		d.inDoubt = inDoubt(err)
	case !background:
		c.driver.Probe("client: a view was replaced")
		for _, earlier := range v.definitions {
			earlier.retired = earlier != d && !earlier.inDoubt
		}
	}
	return err
}

func (j *jobs) replace(c *client) error {
	return j.create(c, pick(j.World, j.lasting...), j.Chance(0.4), pick(j.World, -1, -1, 50))
}

func (j *jobs) fill(c *client) error {
	if n := len(j.filled); n > 2 && j.filled[n-3].existence != absent {
		old := j.filled[n-3]
		old.existence = uncertain
		_, err := c.query("DROP MATERIALIZED VIEW IF EXISTS " + old.name)
		if err == nil && !slices.ContainsFunc(old.definitions, func(d *definition) bool { return d.inDoubt }) {
			old.existence = absent
		}
	}
	v := &steered{name: fmt.Sprint("filled", len(j.filled)), wrap: asItIs, inputs: tableNames[:]}
	j.filled = append(j.filled, v)
	err := j.create(c, v, true, pick(j.World, 0, 3, 20))
	if err == nil {
		v.existence = present
	}
	return err
}

func (j *jobs) steer(c *client) error {
	view := "ALTER MATERIALIZED VIEW IF EXISTS " + j.pickView().name
	policy := pick(j.World, "1", "2", "5", "adaptive", "bounded(2)", "ratio(0.5)")
	switch j.Rand.IntN(5) {
	case 0:
		return c.inTurn(view + " SET PARALLELISM = " + policy)
	case 1:
		return c.inTurn(fmt.Sprintf("ALTER TABLE %s SET PARALLELISM = %s", pick(j.World, tableNames[:]...), policy))
	case 2:
		return c.inTurn(view + " SET BACKFILL_RATE_LIMIT = " + pick(j.World, "10", "100", "DEFAULT"))
	case 3:
		return c.inTurn(view+" PAUSE", fmt.Sprintf("SELECT pg_sleep(%f)", j.Between(0, 3*time.Second).Seconds()), view+" RESUME")
	}
	fragments, err := c.query("SELECT id FROM freshet.fragments, (SELECT count(*) FROM freshet.jobs, freshet.backfills) watched WHERE distribution = 'hash'")
	if err == nil {
		_, err = c.query(fmt.Sprintf("ALTER FRAGMENT %s SET PARALLELISM = %s", pick(j.World, fragments.rows...)[0], pick(j.World, "1", "3", "DEFAULT")))
	}
	if hasCode(err, sqlerr.UndefinedObject) {
		return nil // it has been dropped or replaced
	}
	return err
}

// inTurn runs statements until one fails.
func (c *client) inTurn(statements ...string) error {
	for _, statement := range statements {
		if _, err := c.query(statement); err != nil {
			return err
		}
	}
	return nil
}

func (j *jobs) cancel(c *client) error {
	v := j.pickView()
	shown, err := c.query(fmt.Sprintf("SHOW JOBS LIKE '%% VIEW %s %%'", v.name))
	if err != nil || len(shown.rows) == 0 || v.existence != present {
		return err
	}
	if slices.Contains(j.lasting, v) {
		v.cancelled = true
		return c.inTurn("CANCEL JOBS " + shown.rows[0][0])
	}
	v.existence = uncertain
	cancelled, err := c.query("CANCEL JOBS " + shown.rows[0][0])
	if len(cancelled.rows) > 0 && err == nil {
		c.driver.Probe("client: a backfill was cancelled")
		v.existence = absent
	}
	return err
}

func (j *jobs) verify(c *client) error {
	for _, v := range j.all() {
		view := "ALTER MATERIALIZED VIEW IF EXISTS " + v.name
		if err := c.inTurn(view+" RESUME", view+" SET BACKFILL_RATE_LIMIT = DEFAULT"); err != nil {
			return err
		}
	}
	if unfinished, err := c.query("SHOW JOBS"); err != nil {
		return err
	} else if len(unfinished.rows) > 0 {
		return progress.violated("a job is %w: %v", errBehind, unfinished.rows[0])
	}
	for _, v := range j.all() {
		if err := j.check(c, v, true); err != nil {
			return err
		}
	}
	return nil
}

// check reads a view together with its copy and the inputs of every query that it may have.
func (j *jobs) check(c *client, v *steered, final bool) error {
	before, known := v.existence, len(v.definitions)
	possible := slices.DeleteFunc(slices.Clone(v.definitions), func(d *definition) bool { return d.retired })
	froms := slices.Concat([]string{v.name}, v.inputs)
	if v.copied {
		froms = append(froms, v.name+"_copy")
	}
	bags, err := c.readTogether(froms...)
	switch {
	case hasCode(err, sqlerr.UndefinedTable):
		if before == present && v.existence == present {
			return acknowledgedSurvives.violated("%s was created, and is not there: %v", v.name, err)
		}
		return nil
	case hasCode(err, sqlerr.ObjectNotInPrerequisiteState):
		if final {
			return progress.violated("%s is %w: %v", v.name, errBehind, err)
		}
		return nil
	case err != nil:
		return err
	case before == absent:
		return acknowledgedSurvives.violated("%s was cancelled or dropped, and is still there", v.name)
	case v.copied && !bags[len(bags)-1].equal(bags[0]):
		return viewEqualsQuery.violated("%s_copy: %s", v.name, bags[len(bags)-1].differenceFrom(bags[0]))
	}
	result := func(d *definition) bag {
		return d.eval(bags[slices.Index(froms, d.inputs[0])], bags[slices.Index(froms, d.inputs[1])])
	}
	possible = append(possible, v.definitions[known:]...)
	if !slices.ContainsFunc(possible, func(d *definition) bool { return result(d).equal(bags[0]) }) {
		last := possible[len(possible)-1]
		return viewEqualsQuery.violated("%s equals none of its %d possible queries. For %s, %s", v.name, len(possible), last.sql, bags[0].differenceFrom(result(last)))
	}
	c.driver.Probe("checker: a steered view equalled its query")
	return nil
}
