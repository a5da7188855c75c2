package sim

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/sim/world"
)

const (
	troubleStaysItsOwn checker = "trouble-stays-its-own"

	// promptly is how soon a healthy cluster answers a statement that depends on no troubled job.
	promptly = 3 * time.Second
)

// troubles each leave the view $v, over the table shared, in a state that does not pass.
var troubles = [][]string{
	{"CREATE MATERIALIZED VIEW $v AS SELECT * FROM shared", "ALTER MATERIALIZED VIEW $v PAUSE"},
	{"CREATE MATERIALIZED VIEW $v AS SELECT id, 1 / (v - v) AS broken FROM shared"},
	{"SET background_ddl = true", "CREATE MATERIALIZED VIEW $v WITH (backfill_rate_limit = 0) AS SELECT * FROM shared"},
	{"SET background_ddl = true", "CREATE MATERIALIZED VIEW $v WITH (resource_group = 'vacant') AS SELECT * FROM shared"},
	{"SET background_ddl = true", "CREATE MATERIALIZED VIEW $v AS SELECT id, pg_sleep(1000 + v) AS slow FROM shared"},
	{"CREATE MATERIALIZED VIEW $v AS SELECT * FROM shared", stalledRead},
}

// stalledRead returns more than a connection holds, to a client that never takes it.
const stalledRead = "SELECT repeat('x', 100000) FROM $v"

// isolation is the workload that gets one job or reader into trouble, and times what is next to it:
// writes to its input, reads of its sibling, a new sibling, and its own DROP.
type isolation struct {
	*world.World
	rounds int
	// leftovers are the views that a round may have left behind.
	leftovers []string
}

func newIsolation(w *world.World) *isolation { return &isolation{World: w} }

func (*isolation) schema() []string {
	return []string{
		"CREATE TABLE shared (id bigint PRIMARY KEY, v bigint)",
		"INSERT INTO shared SELECT id, 0 FROM generate_series(1, 4) id",
		"CREATE MATERIALIZED VIEW sibling AS SELECT max(v) AS v FROM shared",
	}
}

func (i *isolation) activities() []activity {
	return []activity{{"bystander", 6 * time.Second, func(c *client) error {
		err := i.standBy(c)
		if errors.Is(err, errBehind) && c.nemesis.struck {
			return nil
		}
		return err
	}}}
}

// verify blames a delay only once it has outlasted any recovery, as one caused by a troubled job would.
func (i *isolation) verify(c *client) error {
	if err := i.standBy(c); err != nil {
		return err
	}
	for _, view := range i.leftovers {
		if _, err := c.query("DROP MATERIALIZED VIEW IF EXISTS " + view); err != nil {
			return err
		}
	}
	return nil
}

func (i *isolation) standBy(c *client) error {
	i.rounds++
	round, earlier := i.rounds, i.leftovers
	troubled, newcomer := fmt.Sprint("troubled", round), fmt.Sprint("newcomer", round)
	i.leftovers = append(earlier, troubled, newcomer)
	culprit := c.newClient("troublemaker")
	defer culprit.disconnect()
	if err := makeTrouble(culprit, pick(i.World, troubles...), troubled); err != nil {
		return err
	}
	i.Logf("%s is in trouble", troubled)
	c.driver.Sleep(i.Between(0, time.Second))
	write := fmt.Sprintf("UPDATE shared SET v = %d", round)
	for _, statement := range []string{
		write, write, write, // which is more than a small backlog holds
		"SELECT * FROM sibling",
		fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS SELECT * FROM shared", newcomer),
		"DROP MATERIALIZED VIEW " + troubled,
		"DROP MATERIALIZED VIEW " + newcomer,
	} {
		began := i.Now()
		_, err := c.query(statement)
		if took := i.Now() - began; took > promptly {
			return troubleStaysItsOwn.violated("next to %s, %s had %w in %v", troubled, statement, errBehind, took)
		} else if err != nil {
			return err
		}
	}
	i.leftovers = earlier
	c.driver.Probe("checker: trouble stayed its own")
	return nil
}

func makeTrouble(c *client, trouble []string, view string) error {
	for _, template := range trouble {
		statement := strings.ReplaceAll(template, "$v", view)
		if template == stalledRead {
			c.wire.Send(&pgproto3.Query{String: statement})
			_ = c.wire.Flush() // a lost connection only makes for less trouble
		} else if _, err := c.query(statement); err != nil {
			return err
		}
	}
	return nil
}
