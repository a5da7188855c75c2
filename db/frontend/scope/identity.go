package scope

import (
	"cmp"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// NoRole is the value of the setting role while no role is set.
const NoRole = "none"

// Identity is who a session is.
type Identity struct {
	// Login is the user who logged in.
	Login catalog.ID
	// Session is the same user, unless SET SESSION AUTHORIZATION has named another.
	Session catalog.ID
	// Role is what SET ROLE has named, or 0.
	Role catalog.ID
}

// Current returns the user whose privileges apply.
func (who Identity) Current() catalog.ID { return cmp.Or(who.Role, who.Session) }

// Check fails unless, in a catalog, the user who logged in may still be the session's user and take its role.
func (who Identity) Check(c *catalog.Catalog) error {
	login := c.User(who.Login)
	session := c.User(who.Session)
	current := c.User(who.Current())
	switch {
	case login == nil || session == nil || current == nil:
		return sqlerr.New(sqlerr.InvalidAuthorization, "the session's role has been dropped")
	case session != login && !login.Super:
		return Denied("to set session authorization %q", session.Name)
	case current != session && !access.Of(c, session.ID).MayBecome(current.ID):
		return Denied("to set role %q", current.Name)
	}
	return nil
}

// become applies a new value of role or session_authorization.
func (v *Settings) become(c *catalog.Catalog, setting, name string) error {
	user := c.FindUser(name)
	switch {
	case setting == settings.Role && name == NoRole:
		v.Who.Role = 0
	case user == nil:
		return sqlerr.New(sqlerr.InvalidParameterValue, "role %q does not exist", name)
	case setting == settings.Role:
		v.Who.Role = user.ID
	default:
		v.Who.Session = user.ID
		v.Who.Role = 0
		v.values[settings.Role] = NoRole
	}
	if err := v.Who.Check(c); err != nil {
		return err
	}
	v.values[settings.IsSuperuser] = "off"
	if c.User(v.Who.Current()).Super {
		v.values[settings.IsSuperuser] = "on"
	}
	return nil
}

func (v *Settings) checkConnect(c *catalog.Catalog, database *catalog.Database) error {
	if !access.Of(c, v.Who.Session).Has(database.ID, catalog.Connect) {
		return Denied("for database %q", database.Name).WithDetail("User does not have CONNECT privilege.")
	}
	return nil
}
