package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/world"
)

const (
	privilegesHold checker = "privileges-hold"
	passwordsHold  checker = "passwords-hold"
)

// privileges is the workload in which root changes what a user may do, while the user logs in to
// any frontend and reads by every path, in and out of transactions.
type privileges struct {
	*world.World
	// account is nil until one is known to exist. One whose state is in doubt is given up.
	account  *account
	accounts int
	reader   *client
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

func newPrivileges(w *world.World) *privileges { return &privileges{World: w} }

func (*privileges) schema() []string {
	return []string{"CREATE TABLE vault (id int PRIMARY KEY)", "INSERT INTO vault VALUES (1)", "CREATE ROLE keepers", "GRANT SELECT ON vault TO keepers"}
}

func (p *privileges) activities() []activity {
	return []activity{{"grantor", 3 * time.Second, p.change}, {"grantee", time.Second, p.read}, {"visitor", 5 * time.Second, p.verify}}
}

func passwordText(number int) string { return "password" + strconv.Itoa(number) }

func (p *privileges) change(c *client) error {
	a := p.account
	if a == nil {
		p.accounts++
		name := "keeper" + strconv.Itoa(p.accounts)
		_, err := c.query(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, passwordText(0)))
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
	switch p.Rand.IntN(5) {
	case 0:
		next.password++
		sql = fmt.Sprintf("ALTER USER %s PASSWORD '%s'", a.name, passwordText(next.password))
	case 1, 2:
		sql = toggle(&next.granted, "SELECT ON vault")
	default:
		sql = toggle(&next.member, "keepers")
	}
	a.changes++
	_, err := c.query(sql)
	if inDoubt(err) {
		p.account = nil
		return err
	}
	a.changes++
	if err == nil {
		a.accountState = next
	}
	return err
}

// steady returns a test of whether the account has been left alone since now.
func (a *account) steady() func() bool {
	changes := a.changes
	return func() bool { return changes%2 == 0 && a.changes == changes }
}

// verify logs in with the current password or the one before.
func (p *privileges) verify(c *client) error {
	a := p.account
	if a == nil {
		return nil
	}
	visitor, steady, age := c.newClient(a.name), a.steady(), p.Rand.IntN(2)
	defer visitor.disconnect()
	err := visitor.logIn(passwordText(a.password - age))
	if err != nil && !hasCode(err, invalidPassword) {
		return err
	}
	if steady() && (err == nil) != (age == 0) {
		return passwordsHold.violated("%s gave the password from %d changes ago, and the result was %v", a.name, age, err)
	}
	return nil
}

func (p *privileges) read(c *client) error {
	a := p.account
	if a == nil {
		return nil
	}
	if p.reader == nil || p.reader.conn == nil || p.reader.name != a.name {
		if err := p.connectReader(c, a); err != nil || p.reader.conn == nil {
			return err
		}
	}
	if p.Chance(0.3) {
		if _, err := p.reader.query(pick(p.World, "BEGIN", "ROLLBACK")); err != nil {
			p.reader.disconnect()
			return err
		}
	}
	steady := a.steady()
	sql := pick(p.World, "SELECT id FROM vault", "EXECUTE peek", "EXPLAIN TABLE vault", "COPY vault TO STDOUT")
	_, err := p.reader.query(sql)
	if err != nil && !hasCode(err, sqlerr.InsufficientPrivilege) {
		p.reader.disconnect()
		return err
	}
	if allowed := a.granted || a.member; steady() && (err == nil) != allowed {
		return privilegesHold.violated("%s is %+v, and %s gave %v", a.name, a.accountState, sql, err)
	}
	if err != nil {
		_, err = p.reader.query("ROLLBACK")
	}
	return err
}

// connectReader leaves the reader unconnected if the user is refused.
func (p *privileges) connectReader(c *client, a *account) error {
	if p.reader != nil {
		p.reader.disconnect()
	}
	p.reader = c.newClient(a.name)
	err := p.reader.logIn(passwordText(a.password))
	if err == nil {
		_, err = p.reader.query("PREPARE peek AS SELECT id FROM vault")
	}
	if err != nil {
		p.reader.disconnect()
	}
	if hasCode(err, invalidPassword, sqlerr.InsufficientPrivilege) {
		return nil
	}
	return err
}
