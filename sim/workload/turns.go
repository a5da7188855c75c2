package workload

import (
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// Turns are the part of the counters workload that checks isolation levels and locks. Each row of the table
// turns is a counter, which clients read and then set to one more, under a protection of its own. No two
// that commit may have read the same number. Tickets are a queue, of which none may be served twice.

const levelsHold promise.Checker = "isolation-levels-hold"

const (
	readCommitted  = "BEGIN ISOLATION LEVEL READ COMMITTED"
	repeatableRead = "BEGIN ISOLATION LEVEL REPEATABLE READ"
)

// protection is a way to keep others from a counter between a read and a write.
type protection struct {
	before []string
	// locking ends the query that reads the counter.
	locking string
	after   string
}

// protections has one for each row.
var protections = []protection{
	{[]string{repeatableRead}, "", "COMMIT"},
	{[]string{readCommitted}, "FOR UPDATE", "COMMIT"},
	{[]string{readCommitted}, "FOR SHARE", "COMMIT"},
	{[]string{readCommitted, "UPDATE turns SET v = v + 1 WHERE id = 3"}, "", "COMMIT"},
	{[]string{readCommitted, "LOCK turns IN EXCLUSIVE MODE"}, "", "COMMIT"},
	{[]string{readCommitted, "SELECT pg_advisory_xact_lock(5)"}, "", "COMMIT"},
	{[]string{"SELECT pg_advisory_lock(6)"}, "", "SELECT pg_advisory_unlock(6)"},
}

type turns struct {
	world *world.World
	// floors has the number that each counter is known to have reached.
	floors []model.Value
	// taken holds the numbers to which a counter has been set, and served the chores, by commits that are known of.
	taken  map[[2]model.Value]bool
	served map[string]bool
	// lastElected is when the newest request for the lock of lead that succeeded was sent.
	lastElected time.Duration
}

func newTurns(w *world.World) *turns {
	return &turns{world: w, floors: make([]model.Value, len(protections)), taken: map[[2]model.Value]bool{}, served: map[string]bool{}}
}

func (*turns) schema() []string {
	return []string{
		"CREATE TABLE turns (" + model.Columns + ", PRIMARY KEY (id))",
		fmt.Sprintf("INSERT INTO turns SELECT id, 0, 0 FROM generate_series(0, %d) id", len(protections)-1),
		"CREATE TABLE chores (id bigint PRIMARY KEY, served bool)",
		"INSERT INTO chores SELECT id, false FROM generate_series(1, 50) id",
	}
}

func (t *turns) activities() []harness.Activity {
	return []harness.Activity{
		{Name: "taker1", Pace: time.Second, Step: t.step},
		{Name: "taker2", Pace: time.Second, Step: t.step},
		{Name: "taker3", Pace: time.Second, Step: t.step},
		{Name: "candidate1", Pace: 2 * time.Second, Step: t.lead},
		{Name: "candidate2", Pace: 2 * time.Second, Step: t.lead},
	}
}

func (t *turns) step(c *harness.Client) error {
	// Clients favour the same counter for a while, so that they meet.
	id := int(t.world.Now()/(4*time.Second)) % len(protections)
	err := world.Pick(t.world, t.increment, t.increment, t.increment, t.watch, t.serve)(c, id)
	if err != nil {
		c.Disconnect()
	}
	mayConflict := protections[id].before[0] == repeatableRead || c.Sim.Nemesis.Struck
	if harness.HasCode(err, sqlerr.SerializationFailure) && !mayConflict {
		return levelsHold.Violated("READ COMMITTED did not wait and look again: %v", err)
	}
	return err
}

// read returns a counter, which must show all that was acknowledged before.
func (t *turns) read(c *harness.Client, id int, locking string) (model.Value, error) {
	floor := t.floors[id]
	a, err := c.Query(fmt.Sprintf("SELECT k FROM turns WHERE id = %d %s", id, locking))
	if err != nil {
		return 0, err
	}
	k := model.ParseValue(a.Rows[0][0])
	if k < floor {
		return 0, levelsHold.Violated("counter %d reads %v, though %v had been acknowledged", id, k, floor)
	}
	return k, nil
}

func (t *turns) linger(c *harness.Client) { c.Sleep(t.world.Between(0, 500*time.Millisecond)) }

func (t *turns) increment(c *harness.Client, id int) error {
	p := protections[id]
	if err := c.QueryEach(p.before...); err != nil {
		return err
	}
	k, err := t.read(c, id, p.locking)
	if err != nil {
		return err
	}
	t.linger(c)
	if err := c.QueryEach(fmt.Sprintf("UPDATE turns SET k = %d WHERE id = %d", k+1, id), p.after); err != nil {
		return err
	}
	turn := [2]model.Value{model.Value(id), k + 1}
	if t.taken[turn] {
		return promise.NoLostUpdate.Violated("two transactions raised counter %d to %v under %v", id, k+1, p)
	}
	t.taken[turn] = true
	t.floors[id] = max(t.floors[id], k+1)
	return nil
}

// watch reads a counter twice in one transaction.
func (t *turns) watch(c *harness.Client, id int) error {
	begin := world.Pick(t.world, readCommitted, repeatableRead)
	if err := c.QueryEach(begin); err != nil {
		return err
	}
	first, err := t.read(c, id, "")
	if err != nil {
		return err
	}
	t.linger(c)
	if begin == readCommitted {
		if _, err := t.read(c, id, ""); err != nil {
			return err
		}
		return c.QueryEach("COMMIT")
	}
	a, err := c.Query(fmt.Sprint("SELECT k FROM turns WHERE id = ", id))
	if err != nil {
		return err
	}
	if second := model.ParseValue(a.Rows[0][0]); second != first {
		return levelsHold.Violated("REPEATABLE READ saw counter %d go from %v to %v", id, first, second)
	}
	return c.QueryEach("COMMIT")
}

func (t *turns) serve(c *harness.Client, _ int) error {
	if err := c.QueryEach(readCommitted); err != nil {
		return err
	}
	a, err := c.Query("SELECT id FROM chores WHERE NOT served ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED")
	if err != nil {
		return err
	}
	if len(a.Rows) == 0 {
		return c.QueryEach("ROLLBACK")
	}
	chore := a.Rows[0][0]
	t.linger(c)
	if err := c.QueryEach("UPDATE chores SET served = true WHERE id = "+chore, "COMMIT"); err != nil {
		return err
	}
	if t.served[chore] {
		return promise.NoLostUpdate.Violated("chore %s was served twice", chore)
	}
	t.served[chore] = true
	return nil
}

// lead holds an advisory lock for some seconds, through whatever faults come. Once another client has been given
// the lock, this one must get no more answers.
func (t *turns) lead(c *harness.Client) error {
	defer c.Disconnect()
	asked := t.world.Now()
	a, err := c.Query("SELECT pg_try_advisory_lock(7)")
	if err != nil || a.Rows[0][0] != "t" {
		return err
	}
	elected := t.world.Now()
	t.lastElected = max(t.lastElected, asked)
	for range 4 {
		c.Sleep(t.world.Between(0, 2*time.Second))
		replaced := t.lastElected > elected
		if _, err := c.Query("SELECT 1"); err != nil {
			return err
		}
		if replaced {
			return levelsHold.Violated("%s goes on, though another session has been given its advisory lock", c.Name)
		}
	}
	return nil
}
