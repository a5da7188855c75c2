package sim

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

const constraintsHold checker = "constraints-hold"

// uniqueKeys is the workload in which clients race for the few keys of a unique index, and a
// writer races a statement that adds a NOT NULL column to an empty table.
type uniqueKeys struct{ *world.World }

func newUniqueKeys(w *world.World) *uniqueKeys { return &uniqueKeys{w} }

func (*uniqueKeys) schema() []string {
	return []string{
		"CREATE TABLE seats (" + rowColumns + ", PRIMARY KEY (id))",
		"CREATE UNIQUE INDEX one_each ON seats (k)",
		"CREATE TABLE strict (id bigint, k bigint)",
	}
}

func (u *uniqueKeys) activities() []activity {
	return []activity{
		{"booker1", 2 * time.Second, u.book},
		{"booker2", 2 * time.Second, u.book},
		{"usher", 2 * time.Second, u.verifySeats},
		{"filler", time.Second, u.fill},
		{"tightener", 2 * time.Second, u.tighten},
	}
}

// except hides the errors that a step provokes on purpose.
func except(err error, codes ...sqlerr.Code) error {
	if hasCode(err, codes...) {
		return nil
	}
	return err
}

func (u *uniqueKeys) book(c *client) error {
	statements := make([]string, 1+u.Rand.IntN(2))
	for i := range statements {
		id, seat := u.Rand.IntN(8), u.Rand.IntN(4)
		statements[i] = pick(u.World,
			fmt.Sprintf("INSERT INTO seats VALUES (%d, %d, 0)", id, seat),
			fmt.Sprintf("INSERT INTO seats VALUES (%d, %d, 0) ON CONFLICT (k) DO UPDATE SET v = seats.v + 1", id, seat),
			fmt.Sprintf("UPDATE seats SET k = %d WHERE id = %d", seat, id),
			fmt.Sprintf("DELETE FROM seats WHERE k = %d", seat))
	}
	_, err := c.atomically(statements...)
	return except(err, sqlerr.UniqueViolation)
}

func (*uniqueKeys) verifySeats(c *client) error {
	return expectNone(c, "SELECT k AS id, count(*) AS k, 0::bigint AS v FROM seats GROUP BY k HAVING count(*) > 1")
}

func expectNone(c *client, query string) error {
	bags, err := c.readTogether("(" + query + ") AS offenders")
	if err == nil && len(bags[0]) > 0 {
		return constraintsHold.violated("%s gives %v", query, bags[0])
	}
	return err
}

func (u *uniqueKeys) fill(c *client) error {
	_, err := c.query(pick(u.World, "INSERT INTO strict (id) VALUES (1)", "DELETE FROM strict", "DELETE FROM strict"))
	return except(err, sqlerr.NotNullViolation)
}

func (*uniqueKeys) tighten(c *client) error {
	if _, err := c.query("ALTER TABLE strict DROP COLUMN IF EXISTS v"); err != nil {
		return err
	}
	if _, err := c.query("ALTER TABLE strict ADD COLUMN v bigint NOT NULL"); err != nil {
		return except(err, sqlerr.NotNullViolation, sqlerr.DuplicateColumn)
	}
	// A statement that was in doubt may yet drop the column.
	return except(expectNone(c, "SELECT id, k, v FROM strict"), sqlerr.UndefinedColumn)
}

func (u *uniqueKeys) verify(c *client) error { return u.verifySeats(c) }
