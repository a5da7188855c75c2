package workload

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The isolation workload gets one job or reader into trouble, and checks that the trouble stays its own.
// Writes to its input, reads of a sibling, the creation of a new sibling and its own DROP must all be answered
// promptly.

const (
	troubleStaysItsOwn promise.Checker = "trouble-stays-its-own"

	// promptly is how soon a healthy cluster answers a statement that depends on no troubled job.
	promptly = 3 * time.Second
)

// troubles each leave the view $v, over the table shared, in a state that does not end by itself.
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

// isolation counts its rounds, each of which has views of its own.
type isolation struct {
	world  *world.World
	rounds int
	// leftovers are the views that a round may have left behind.
	leftovers []string
}

func newIsolation(sim *harness.Simulation) harness.Workload { return &isolation{world: sim.World} }

func (*isolation) Schema() []string {
	return []string{
		"CREATE TABLE shared (id bigint PRIMARY KEY, v bigint)",
		"INSERT INTO shared SELECT id, 0 FROM generate_series(1, 4) id",
		"CREATE MATERIALIZED VIEW sibling AS SELECT max(v) AS v FROM shared",
	}
}

func (i *isolation) Activities() []harness.Activity {
	return []harness.Activity{{Name: "bystander", Pace: 6 * time.Second, Step: func(c *harness.Client) error {
		err := i.round(c)
		if errors.Is(err, promise.ErrBehind) && c.Sim.Nemesis.Struck {
			return nil
		}
		return err
	}}}
}

// Verify runs one more round. A delay is ErrBehind, so it fails the run only if it outlasts any recovery, as
// one caused by a troubled job would.
func (i *isolation) Verify(c *harness.Client) error {
	if err := i.round(c); err != nil {
		return err
	}
	for _, view := range i.leftovers {
		if _, err := c.Query("DROP MATERIALIZED VIEW IF EXISTS " + view); err != nil {
			return err
		}
	}
	return nil
}

// round makes trouble for a new view, and times the statements next to it.
func (i *isolation) round(c *harness.Client) error {
	i.rounds++
	round, earlier := i.rounds, i.leftovers
	troubled := fmt.Sprint("troubled", round)
	newcomer := fmt.Sprint("newcomer", round)
	i.leftovers = append(earlier, troubled, newcomer)
	culprit := c.Sim.NewClient("troublemaker")
	defer culprit.Disconnect()
	if err := makeTrouble(culprit, world.Pick(i.world, troubles...), troubled); err != nil {
		return err
	}
	i.world.Logf("%s is in trouble", troubled)
	c.Sleep(i.world.Between(0, time.Second))
	write := fmt.Sprintf("UPDATE shared SET v = %d", round)
	for _, statement := range []string{
		write, write, write, // which is more than a small backlog holds
		"SELECT * FROM sibling",
		fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS SELECT * FROM shared", newcomer),
		"DROP MATERIALIZED VIEW " + troubled,
		"DROP MATERIALIZED VIEW " + newcomer,
	} {
		began := i.world.Now()
		_, err := c.Query(statement)
		if took := i.world.Now() - began; took > promptly {
			return troubleStaysItsOwn.Violated("next to %s, %s had %w in %v", troubled, statement, promise.ErrBehind, took)
		} else if err != nil {
			return err
		}
	}
	i.leftovers = earlier
	c.Probe("checker: trouble stayed its own")
	return nil
}

func makeTrouble(c *harness.Client, trouble []string, view string) error {
	for _, template := range trouble {
		statement := strings.ReplaceAll(template, "$v", view)
		if template == stalledRead {
			c.Wire.Send(&pgproto3.Query{String: statement})
			_ = c.Wire.Flush() // a lost connection only makes for less trouble
		} else if _, err := c.Query(statement); err != nil {
			return err
		}
	}
	return nil
}
