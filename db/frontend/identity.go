package frontend

import (
	"cmp"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const invalidPassword sqlerr.Code = "28P01"

const noRole = "none"

// identity is who a session is: who logged in, and what SET SESSION AUTHORIZATION and SET ROLE
// have made of that. The role is 0 unless one is set.
type identity struct{ login, session, role catalog.ID }

func (who identity) current() catalog.ID { return cmp.Or(who.role, who.session) }

// check fails unless the user who logged in may, in this catalog, be the other two.
func (who identity) check(c *catalog.Catalog) error {
	login, session, current := c.User(who.login), c.User(who.session), c.User(who.current())
	switch {
	case login == nil || session == nil || current == nil:
		return sqlerr.New(sqlerr.InvalidAuthorization, "the session's role has been dropped")
	case session != login && !login.Super:
		return denied("to set session authorization %q", session.Name)
	case current != session && !access.Of(c, session.ID).MayBecome(current.ID):
		return denied("to set role %q", current.Name)
	}
	return nil
}

// become applies a new value of role or session_authorization.
func (v *sessionSettings) become(c *catalog.Catalog, setting, name string) error {
	user := c.FindUser(name)
	switch {
	case setting == settings.Role && name == noRole:
		v.who.role = 0
	case user == nil:
		return sqlerr.New(sqlerr.InvalidParameterValue, "role %q does not exist", name)
	case setting == settings.Role:
		v.who.role = user.ID
	default:
		v.who.session, v.who.role, v.values[settings.Role] = user.ID, 0, noRole
	}
	if err := v.who.check(c); err != nil {
		return err
	}
	v.values[settings.IsSuperuser] = "off"
	if c.User(v.who.current()).Super {
		v.values[settings.IsSuperuser] = "on"
	}
	return nil
}

func (v *sessionSettings) checkConnect(c *catalog.Catalog, database *catalog.Database) error {
	if !access.Of(c, v.who.session).Has(database.ID, catalog.Connect) {
		return denied("for database %q", database.Name).WithDetail("User does not have CONNECT privilege.")
	}
	return nil
}

// latestCatalog returns a catalog that has every change acknowledged so far.
func (f *Frontend) latestCatalog(cancel *env.Cancel) (*catalog.Catalog, error) {
	snapshot, err := snapshots.Take(cancel, f.cluster)
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	return snapshot.Catalog(), nil
}

// authenticate returns the user that a client has shown itself to be. A client from elsewhere
// cannot tell a wrong password from a user that has none or does not exist.
func (f *Frontend) authenticate(c *catalog.Catalog, startup Startup) (*catalog.User, error) {
	user := c.FindUser(startup.User)
	if user == nil && !startup.Remote {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "role %q does not exist", startup.User).
			WithHint("The first user is %q.", catalog.RootUser)
	}
	if password := f.passwordOf(user); password != nil || startup.Remote {
		if password != nil && user.ValidUntilMicros != nil && *user.ValidUntilMicros < f.env.Now().UnixMicro() {
			password = nil
		}
		proved, err := startup.Prove(cmp.Or(password, access.Decoy(startup.User, f.decoySecret)))
		if err != nil {
			return nil, err
		}
		if !proved || password == nil {
			return nil, sqlerr.New(invalidPassword, "password authentication failed for user %q", startup.User)
		}
	}
	if !user.Login {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "role %q is not permitted to log in", user.Name)
	}
	return user, nil
}

func (f *Frontend) passwordOf(user *catalog.User) *catalog.Verifier {
	switch {
	case user == nil:
		return nil
	case user.ID == catalog.RootID && f.options.RootPassword != nil:
		return f.options.RootPassword
	}
	return user.Password
}

func (s *sessionState) User() catalog.ID { return s.settings.who.session }
