package workload

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The feeds workload follows relations through subscriptions and TAIL, while a view among them fails, is
// repaired and is replaced. It checks that a consumer can rebuild a relation from nothing but what its cursor
// gives it, going on after any fault from the last row that it handled.

const (
	consumerRebuilds promise.Checker = "consumer-rebuilds"

	// tailTimeout is longer than the lease that keeps a TAIL's relation alive.
	tailTimeout = 45 * time.Second
)

// fedQueries fail while a row has v = 0, and otherwise have no NULL in v. One is keyed, and one is a multiset.
var fedQueries = []string{
	"SELECT k AS id, count(*) AS k, sum(100 / v)::bigint + %d AS v FROM fed GROUP BY fed.k",
	"SELECT k AS id, k, 100 / v + %d AS v FROM fed",
}

// feeds has the consumers, and the query of the view that they follow.
type feeds struct {
	world     *world.World
	query     string
	consumers []*consumer
}

func newFeeds(sim *harness.Simulation) harness.Workload {
	query := world.Pick(sim.World, fedQueries...)
	tailed := world.Pick(sim.World, "fed_copy", "fed_view", "("+fmt.Sprintf(query, 0)+")")
	return &feeds{world: sim.World, query: query, consumers: []*consumer{
		{of: "fed_copy", subscription: "of_copy"},
		{of: "fed_view", subscription: "of_view"},
		{of: "fed", subscription: "of_table", mayLapse: true},
		{of: tailed, mayLapse: true},
	}}
}

func (f *feeds) Schema() []string {
	return []string{
		"CREATE TABLE fed (" + model.Columns + ", PRIMARY KEY (id)) ON CONFLICT OVERWRITE",
		"INSERT INTO fed VALUES (0, 0, 1), (1, 0, 1), (2, 1, 2)",
		"CREATE MATERIALIZED VIEW fed_view AS " + fmt.Sprintf(f.query, 0),
		"CREATE MATERIALIZED VIEW fed_copy AS SELECT * FROM fed_view",
		"CREATE SUBSCRIPTION of_view FROM fed_view WITH (retention = '1 day')",
		"CREATE SUBSCRIPTION of_copy FROM fed_copy WITH (retention = '1 day')",
		"CREATE SUBSCRIPTION of_table FROM fed WITH (retention = '2 seconds')",
	}
}

func (f *feeds) Activities() []harness.Activity {
	all := []harness.Activity{
		{Name: "feeder", Pace: time.Second, Step: f.write},
		{Name: "feed replacer", Pace: 10 * time.Second, Step: f.replace},
	}
	for i, consumer := range f.consumers {
		all = append(all, harness.Activity{
			Name: fmt.Sprint("consumer", i+1),
			Pace: 2 * time.Second,
			Step: func(c *harness.Client) error {
				_, err := consumer.fetch(c, world.Pick(f.world, "NEXT", "3", "ALL"), world.Pick(f.world, 0, 0, 0, 1, 2))
				return err
			},
		})
	}
	return all
}

const repairFed = "UPDATE fed SET v = 7 WHERE v = 0"

func (f *feeds) write(c *harness.Client) error {
	var rows []string
	for _, id := range f.world.Rand.Perm(12)[:world.Pick(f.world, 1, 2, 6)] {
		rows = append(rows, model.Row{
			ID: model.Value(id),
			K:  model.Value(f.world.Rand.IntN(4)),
			V:  world.Pick[model.Value](f.world, 0, 1, 1, 2, 2, 3, 4, 5, 5, 9),
		}.String())
	}
	insert := "INSERT INTO fed VALUES " + strings.Join(rows, ", ")
	remove := fmt.Sprint("DELETE FROM fed WHERE k = ", f.world.Rand.IntN(4))
	_, err := c.Query(world.Pick(f.world, insert, insert, repairFed, repairFed, remove))
	return err
}

func (f *feeds) replace(c *harness.Client) error {
	_, err := c.Query("CREATE OR REPLACE MATERIALIZED VIEW fed_view AS " + fmt.Sprintf(f.query, f.world.Rand.IntN(3)))
	if harness.HasCode(err, sqlerr.ObjectNotInPrerequisiteState) {
		return nil // an earlier replacement is still under way
	}
	return err
}

func (f *feeds) Verify(c *harness.Client) error {
	if _, err := c.Query(repairFed); err != nil {
		return err
	}
	for _, consumer := range f.consumers {
		consumer.conn = nil
		for handled := 1; handled > 0; {
			var err error
			handled, err = consumer.fetch(c, "ALL", 0)
			if err != nil {
				return err
			}
		}
		reads, err := c.ReadTogether(consumer.of + " AS followed")
		if err != nil {
			return err
		}
		if !consumer.copy.Equal(reads[0]) {
			return consumerRebuilds.Violated("the copy of %s has %w: %s",
				consumer.of, promise.ErrBehind, consumer.copy.DifferenceFrom(reads[0]))
		}
		c.Probe("checker: a consumer rebuilt its relation")
	}
	if _, err := c.Query("CLOSE ALL"); err != nil || !f.world.Chance(0.3) {
		return err
	}
	return awaitNoTails(c)
}

// awaitNoTails waits until the relation of every TAIL is gone, even if its frontend has crashed.
func awaitNoTails(c *harness.Client) error {
	for deadline := c.Sim.World.Now() + tailTimeout; c.Sim.World.Now() < deadline; c.Sleep(time.Second) {
		if !slices.ContainsFunc(c.Sim.Audit.Durable.Catalog.Relations, (*catalog.Relation).IsTransient) {
			return nil
		}
	}
	return harness.NoGarbageLeft.Violated("a TAIL has left its relation behind for %v", tailTimeout)
}

// A consumer reads a subscription or, with none, a TAIL, which it starts afresh after each fault.
type consumer struct {
	of, subscription string
	// mayLapse says that it may fall behind the retention.
	mayLapse bool

	// conn has its cursor, unless it is nil.
	conn  net.Conn
	copy  model.Multiset
	token string
	// earliest is the least timestamp that a later row may have.
	earliest model.Value
}

func (u *consumer) declare(c *harness.Client) error {
	statement := fmt.Sprintf("DECLARE feed SUBSCRIPTION CURSOR FOR %s AFTER '%s'", u.subscription, u.token)
	if u.token != "" {
		c.Probe("client: a consumer resumed")
	} else {
		u.copy, u.earliest = nil, 0
		if u.subscription != "" {
			statement = fmt.Sprintf("DECLARE feed SUBSCRIPTION CURSOR FOR %s FULL WITH (resume_token)", u.subscription)
		} else {
			statement = fmt.Sprintf("DECLARE feed CURSOR FOR TAIL %s WITH (PROGRESS)", u.of)
		}
	}
	_, err := c.Query("CLOSE ALL")
	if err == nil {
		_, err = c.Query(statement)
	}
	if err == nil {
		u.conn = c.Conn
	}
	return err
}

// fetch reads some rows and handles them. If unhandled is not 0, it skips that many at the end and drops its
// cursor, as a consumer that crashed would.
func (u *consumer) fetch(c *harness.Client, count string, unhandled int) (handled int, err error) {
	var a harness.Answer
	if u.conn == nil || u.conn != c.Conn {
		err = u.declare(c)
	}
	if err == nil {
		a, err = c.Query(fmt.Sprintf("FETCH %s FROM feed WITH (timeout = '%s')", count, world.Pick(c.Sim.World, "0s", "200ms")))
	}
	if err != nil || unhandled > 0 {
		u.conn = nil
	}
	switch {
	case u.mayLapse && harness.HasCode(err, sqlerr.SnapshotTooOld):
		c.Probe("client: a consumer lapsed")
		u.token = ""
		return 1, nil
	case u.token == "" && harness.HasCode(err, sqlerr.DivisionByZero, sqlerr.ObjectNotInPrerequisiteState):
		return 0, nil // there is nothing to start from until the view is mended or replaced
	case err != nil:
		return 0, err
	}
	rows := a.Rows[:max(len(a.Rows)-unhandled, 0)]
	for _, text := range rows {
		if err := u.handle(text); err != nil {
			return 0, err
		}
	}
	return len(rows), nil
}

// handle applies one row of the cursor to the copy. TAIL puts its own columns first, and a subscription last.
func (u *consumer) handle(text []string) error {
	var timestamp, diff model.Value
	if u.subscription == "" {
		timestamp = model.ParseValue(text[0])
		diff = model.ParseValue(text[2])
		text = text[3:]
	} else {
		timestamp = model.ParseValue(text[4])
		diff = 1
		u.token = text[5]
		if strings.HasSuffix(text[3], "Delete") {
			diff = -1
		}
	}
	if timestamp < u.earliest {
		return consumerRebuilds.Violated("%s went back from %v to %v", u.of, u.earliest, timestamp)
	} else if timestamp != model.Null {
		u.earliest = timestamp
	}
	if diff == model.Null {
		return nil // a report of progress
	}
	r := model.Row{ID: model.ParseValue(text[0]), K: model.ParseValue(text[1]), V: model.ParseValue(text[2])}
	copies := slices.Repeat(model.Multiset{r}, int(max(diff, -diff)))
	switch {
	case r.V == model.Null:
		return consumerRebuilds.Violated("%s gave %v, which stands for an error", u.of, r)
	case diff > 0:
		u.copy = append(u.copy, copies...)
	case len(copies.Minus(u.copy)) > 0:
		return consumerRebuilds.Violated("%s retracted %v, which it had not given", u.of, r)
	default:
		u.copy = u.copy.Minus(copies)
	}
	return nil
}
