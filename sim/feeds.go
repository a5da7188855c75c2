package sim

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

const (
	consumerRebuilds checker = "consumer-rebuilds"

	// tailPatience covers the lease of a TAIL's relation.
	tailPatience = 45 * time.Second
)

// fedQueries fail while a row has v = 0, and otherwise have no NULL in v. One is keyed, and one is a bag.
var fedQueries = []string{
	"SELECT k AS id, count(*) AS k, sum(100 / v)::bigint + %d AS v FROM fed GROUP BY fed.k",
	"SELECT k AS id, k, 100 / v + %d AS v FROM fed",
}

// feeds is the workload of change feeds. Each consumer keeps a copy of a relation from nothing but
// what its cursor gives it, and after any fault goes on from the last row that it handled.
type feeds struct {
	*world.World
	query     string
	consumers []*consumer
}

func newFeeds(w *world.World) *feeds {
	query := pick(w, fedQueries...)
	tailed := pick(w, "fed_copy", "fed_view", "("+fmt.Sprintf(query, 0)+")")
	return &feeds{World: w, query: query, consumers: []*consumer{
		{of: "fed_copy", subscription: "of_copy"},
		{of: "fed_view", subscription: "of_view"},
		{of: "fed", subscription: "of_table", mayLapse: true},
		{of: tailed, mayLapse: true},
	}}
}

func (f *feeds) schema() []string {
	return []string{
		"CREATE TABLE fed (" + rowColumns + ", PRIMARY KEY (id))",
		"INSERT INTO fed VALUES (0, 0, 1), (1, 0, 1), (2, 1, 2)",
		"CREATE MATERIALIZED VIEW fed_view AS " + fmt.Sprintf(f.query, 0),
		"CREATE MATERIALIZED VIEW fed_copy AS SELECT * FROM fed_view",
		"CREATE SUBSCRIPTION of_view FROM fed_view WITH (retention = '1 day')",
		"CREATE SUBSCRIPTION of_copy FROM fed_copy WITH (retention = '1 day')",
		"CREATE SUBSCRIPTION of_table FROM fed WITH (retention = '2 seconds')",
	}
}

func (f *feeds) activities() []activity {
	all := []activity{{"feeder", time.Second, f.write}, {"feed replacer", 10 * time.Second, f.replace}}
	for i, consumer := range f.consumers {
		all = append(all, activity{fmt.Sprint("consumer", i+1), 2 * time.Second, func(c *client) error {
			_, err := consumer.fetch(c, pick(f.World, "NEXT", "3", "ALL"), pick(f.World, 0, 0, 0, 1, 2))
			return err
		}})
	}
	return all
}

const mendFed = "UPDATE fed SET v = 7 WHERE v = 0"

func (f *feeds) write(c *client) error {
	var rows []string
	for _, id := range f.Rand.Perm(12)[:pick(f.World, 1, 2, 6)] {
		rows = append(rows, row{value(id), value(f.Rand.IntN(4)), pick[value](f.World, 0, 1, 1, 2, 2, 3, 4, 5, 5, 9)}.String())
	}
	insert := "INSERT INTO fed VALUES " + strings.Join(rows, ", ")
	_, err := c.query(pick(f.World, insert, insert, mendFed, mendFed, fmt.Sprint("DELETE FROM fed WHERE k = ", f.Rand.IntN(4))))
	return err
}

func (f *feeds) replace(c *client) error {
	_, err := c.query("CREATE OR REPLACE MATERIALIZED VIEW fed_view AS " + fmt.Sprintf(f.query, f.Rand.IntN(3)))
	if hasCode(err, sqlerr.ObjectNotInPrerequisiteState) {
		return nil // an earlier replacement is still under way
	}
	return err
}

func (f *feeds) verify(c *client) error {
	if _, err := c.query(mendFed); err != nil {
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
		bags, err := c.readTogether(consumer.of + " AS followed")
		if err != nil {
			return err
		}
		if !consumer.copy.equal(bags[0]) {
			return consumerRebuilds.violated("the copy of %s has %w: %s", consumer.of, errBehind, consumer.copy.differenceFrom(bags[0]))
		}
		c.driver.Probe("checker: a consumer rebuilt its relation")
	}
	if _, err := c.query("CLOSE ALL"); err != nil || !f.Chance(0.3) {
		return err
	}
	return awaitNoTails(c)
}

// awaitNoTails waits until the relation of every TAIL is gone, even if its frontend has crashed.
func awaitNoTails(c *client) error {
	for deadline := c.Now() + tailPatience; c.Now() < deadline; c.driver.Sleep(time.Second) {
		if !slices.ContainsFunc(c.audit.durable.Catalog.Relations, (*catalog.Relation).IsTransient) {
			return nil
		}
	}
	return noGarbageLeft.violated("a TAIL has left its relation behind for %v", tailPatience)
}

// A consumer reads a subscription or, with none, a TAIL, which it starts afresh after each fault.
type consumer struct {
	of, subscription string
	// mayLapse says that it may fall behind the retention.
	mayLapse bool

	// conn has its cursor, unless it is nil.
	conn  net.Conn
	copy  bag
	token string
	// earliest is the least timestamp that a later row may have.
	earliest value
}

func (u *consumer) declare(c *client) error {
	statement := fmt.Sprintf("DECLARE feed SUBSCRIPTION CURSOR FOR %s AFTER '%s'", u.subscription, u.token)
	if u.token != "" {
		c.driver.Probe("client: a consumer resumed")
	} else {
		u.copy, u.earliest = nil, 0
		if u.subscription != "" {
			statement = fmt.Sprintf("DECLARE feed SUBSCRIPTION CURSOR FOR %s FULL WITH (resume_token)", u.subscription)
		} else {
			statement = fmt.Sprintf("DECLARE feed CURSOR FOR TAIL %s WITH (PROGRESS)", u.of)
		}
	}
	_, err := c.query("CLOSE ALL")
	if err == nil {
		_, err = c.query(statement)
	}
	if err == nil {
		u.conn = c.conn
	}
	return err
}

// fetch reads some rows, and handles all but a number of the last, as if it then crashed.
func (u *consumer) fetch(c *client, count string, unhandled int) (handled int, err error) {
	var a answer
	if u.conn == nil || u.conn != c.conn {
		err = u.declare(c)
	}
	if err == nil {
		a, err = c.query(fmt.Sprintf("FETCH %s FROM feed WITH (timeout = '%s')", count, pick(c.World, "0s", "200ms")))
	}
	if err != nil || unhandled > 0 {
		u.conn = nil
	}
	switch {
	case u.mayLapse && hasCode(err, sqlerr.SnapshotTooOld):
		c.driver.Probe("client: a consumer lapsed")
		u.token = ""
		return 1, nil
	case u.token == "" && hasCode(err, sqlerr.DivisionByZero, sqlerr.ObjectNotInPrerequisiteState):
		return 0, nil // there is nothing to start from until the view is mended or replaced
	case err != nil:
		return 0, err
	}
	rows := a.rows[:max(len(a.rows)-unhandled, 0)]
	for _, text := range rows {
		if err := u.handle(text); err != nil {
			return 0, err
		}
	}
	return len(rows), nil
}

func (u *consumer) handle(text []string) error {
	var timestamp, diff value
	if u.subscription == "" {
		timestamp, diff, text = parseValue(text[0]), parseValue(text[2]), text[3:]
	} else {
		timestamp, diff, u.token = parseValue(text[4]), 1, text[5]
		if strings.HasSuffix(text[3], "Delete") {
			diff = -1
		}
	}
	if timestamp < u.earliest {
		return consumerRebuilds.violated("%s went back from %v to %v", u.of, u.earliest, timestamp)
	} else if timestamp != null {
		u.earliest = timestamp
	}
	if diff == null {
		return nil // a report of progress
	}
	r := row{parseValue(text[0]), parseValue(text[1]), parseValue(text[2])}
	copies := slices.Repeat(bag{r}, int(max(diff, -diff)))
	switch {
	case r.v == null:
		return consumerRebuilds.violated("%s gave %v, which stands for an error", u.of, r)
	case diff > 0:
		u.copy = append(u.copy, copies...)
	case len(copies.minus(u.copy)) > 0:
		return consumerRebuilds.violated("%s retracted %v, which it had not given", u.of, r)
	default:
		u.copy = u.copy.minus(copies)
	}
	return nil
}
