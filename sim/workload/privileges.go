package workload

import (
	"fmt"
	"strconv"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The privileges workload has root change a user's password and grants, while that user logs in to any
// frontend and reads by every path, in and out of transactions. It checks that an acknowledged change holds at
// once on every frontend.

const (
	privilegesHold promise.Checker = "privileges-hold"
	passwordsHold  promise.Checker = "passwords-hold"
)

// privileges has the one account that is being changed, and its connection.
type privileges struct {
	world *world.World
	// account is nil until one is known to exist. One whose state is in doubt is given up.
	account  *account
	accounts int
	reader   *harness.Client
}

type account struct {
	name string
	accountState
	// changes is odd while root is changing the state.
	changes int
}

type accountState struct {
	password        int
	granted, member bool
}

func newPrivileges(sim *harness.Simulation) harness.Workload { return &privileges{world: sim.World} }

func (*privileges) Schema() []string {
	return []string{
		"CREATE TABLE vault (id int PRIMARY KEY)",
		"INSERT INTO vault VALUES (1)",
		"CREATE ROLE keepers",
		"GRANT SELECT ON vault TO keepers",
	}
}

func (p *privileges) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "grantor", Pace: 3 * time.Second, Step: p.change},
		{Name: "grantee", Pace: time.Second, Step: p.read},
		{Name: "visitor", Pace: 5 * time.Second, Step: p.Verify},
	}
}

func passwordText(number int) string { return "password" + strconv.Itoa(number) }

func (p *privileges) change(c *harness.Client) error {
	a := p.account
	if a == nil {
		p.accounts++
		name := "keeper" + strconv.Itoa(p.accounts)
		_, err := c.Query(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, passwordText(0)))
		if err == nil {
			p.account = &account{name: name}
		}
		return err
	}
	next := a.accountState
	toggle := func(held *bool, what string) string {
		*held = !*held
		if *held {
			return "GRANT " + what + " TO " + a.name
		}
		return "REVOKE " + what + " FROM " + a.name
	}
	var sql string
	switch p.world.Rand.IntN(5) {
	case 0:
		next.password++
		sql = fmt.Sprintf("ALTER USER %s PASSWORD '%s'", a.name, passwordText(next.password))
	case 1, 2:
		sql = toggle(&next.granted, "SELECT ON vault")
	default:
		sql = toggle(&next.member, "keepers")
	}
	a.changes++
	_, err := c.Query(sql)
	if harness.InDoubt(err) {
		p.account = nil
		return err
	}
	a.changes++
	if err == nil {
		a.accountState = next
	}
	return err
}

// steady returns a function that reports whether no change was in flight at any time since this call. Only
// then is the right answer to a statement known.
func (a *account) steady() func() bool {
	changes := a.changes
	return func() bool { return changes%2 == 0 && a.changes == changes }
}

// Verify logs in with the current password or the one before.
func (p *privileges) Verify(c *harness.Client) error {
	a := p.account
	if a == nil {
		return nil
	}
	visitor := c.Sim.NewClient(a.name)
	steady := a.steady()
	age := p.world.Rand.IntN(2)
	defer visitor.Disconnect()
	err := visitor.LogIn(passwordText(a.password - age))
	if err != nil && !harness.HasCode(err, harness.InvalidPassword) {
		return err
	}
	if steady() && (err == nil) != (age == 0) {
		return passwordsHold.Violated("%s gave the password from %d changes ago, and the result was %v", a.name, age, err)
	}
	return nil
}

func (p *privileges) read(c *harness.Client) error {
	a := p.account
	if a == nil {
		return nil
	}
	if p.reader == nil || p.reader.Conn == nil || p.reader.Name != a.name {
		if err := p.connectReader(c, a); err != nil || p.reader.Conn == nil {
			return err
		}
	}
	if p.world.Chance(0.3) {
		if _, err := p.reader.Query(world.Pick(p.world, "BEGIN", "ROLLBACK")); err != nil {
			p.reader.Disconnect()
			return err
		}
	}
	steady := a.steady()
	sql := world.Pick(p.world, "SELECT id FROM vault", "EXECUTE peek", "EXPLAIN TABLE vault", "COPY vault TO STDOUT")
	_, err := p.reader.Query(sql)
	if err != nil && !harness.HasCode(err, sqlerr.InsufficientPrivilege) {
		p.reader.Disconnect()
		return err
	}
	if allowed := a.granted || a.member; steady() && (err == nil) != allowed {
		return privilegesHold.Violated("%s is %+v, and %s gave %v", a.name, a.accountState, sql, err)
	}
	if err != nil {
		_, err = p.reader.Query("ROLLBACK")
	}
	return err
}

// connectReader leaves the reader unconnected if the user is refused.
func (p *privileges) connectReader(c *harness.Client, a *account) error {
	if p.reader != nil {
		p.reader.Disconnect()
	}
	p.reader = c.Sim.NewClient(a.name)
	err := p.reader.LogIn(passwordText(a.password))
	if err == nil {
		_, err = p.reader.Query("PREPARE peek AS SELECT id FROM vault")
	}
	if err != nil {
		p.reader.Disconnect()
	}
	if harness.HasCode(err, harness.InvalidPassword, sqlerr.InsufficientPrivilege) {
		return nil
	}
	return err
}
