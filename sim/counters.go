package sim

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/sim/world"
)

// counters is the workload in which clients fight over the same rows. Each transaction adds one to
// the counter; some also move an amount from it to another table, which leaves the total at zero.
type counters struct {
	*world.World
	// The counter is at least floor, and at most ceiling.
	acknowledged, floor, ceiling value
}

func newCounters(w *world.World) *counters { return &counters{World: w} }

func (*counters) schema() []string {
	return []string{
		"CREATE TABLE counter (" + rowColumns + ", PRIMARY KEY (id))",
		"CREATE TABLE savings (" + rowColumns + ", PRIMARY KEY (id))",
		"INSERT INTO counter VALUES (0, 0, 0)",
		"INSERT INTO savings VALUES (0, 0, 0), (1, 0, 0)",
		"CREATE MATERIALIZED VIEW total AS SELECT 0::bigint AS id, sum(k)::bigint AS k, sum(v)::bigint AS v " +
			"FROM (SELECT * FROM counter UNION ALL SELECT * FROM savings) AS both_tables",
	}
}

func (n *counters) activities() []activity {
	return []activity{
		{"adder1", 2 * time.Second, n.add},
		{"adder2", 2 * time.Second, n.add},
		{"auditor", 2 * time.Second, n.verify},
	}
}

func (n *counters) add(c *client) error {
	statements := []string{"UPDATE counter SET k = k + 1"}
	amount := 1 + n.Rand.IntN(100)
	if n.Chance(0.4) {
		statements = []string{
			fmt.Sprintf("UPDATE counter SET k = k + 1, v = v - %d", amount),
			fmt.Sprintf("UPDATE savings SET v = v + %d WHERE id = %d", amount, n.Rand.IntN(2)),
		}
	}
	n.ceiling++
	before := n.floor
	_, err := c.atomically(statements...)
	if err == nil {
		n.acknowledged++
		n.floor = max(n.floor, n.acknowledged, before+1)
	} else if !inDoubt(err) {
		n.ceiling--
	}
	return err
}

func (n *counters) verify(c *client) error {
	floor, froms := n.floor, pick(n.World, []string{"counter", "savings"}, []string{"total"})
	bags, err := c.readTogether(froms...)
	if err != nil {
		return err
	}
	var count, balance value
	for _, rows := range bags {
		for _, r := range rows {
			count, balance = plus(count, r.k), plus(balance, r.v)
		}
	}
	if balance != 0 || count < floor || count > n.ceiling {
		return noLostUpdate.violated("%v hold %v: the count should be from %v to %v, and the balance 0", froms, bags, floor, n.ceiling)
	}
	n.floor = max(n.floor, count)
	return nil
}
