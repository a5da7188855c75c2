package frontend

import (
	"cmp"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const invalidPassword sqlerr.Code = "28P01"

// authenticator decides who a client is.
type authenticator struct {
	env env.Env
	// rootPassword, if set, takes the place of root's own.
	rootPassword *catalog.Verifier
	// decoySecret makes up the verifiers of users who have none.
	decoySecret [2]uint64
}

// authenticate returns the user that a client has shown itself to be. A client from elsewhere
// cannot tell a wrong password from a user that has none or does not exist.
func (a *authenticator) authenticate(c *catalog.Catalog, startup Startup) (*catalog.User, error) {
	user := c.FindUser(startup.User)
	if user == nil && !startup.Remote {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "role %q does not exist", startup.User).
			WithHint("The first user is %q.", catalog.RootUser)
	}
	if password := a.passwordOf(user); password != nil || startup.Remote {
		if password != nil && a.expired(user) {
			password = nil
		}
		proved, err := startup.Prove(cmp.Or(password, access.Decoy(startup.User, a.decoySecret)))
		if err != nil {
			return nil, err
		}
		if !proved || password == nil {
			return nil, sqlerr.New(invalidPassword, "password authentication failed for user %q", startup.User)
		}
	} else if startup.IsOtherAccount != nil && startup.IsOtherAccount() {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "role %q has no password, and the client runs under another account than the server", user.Name).
			WithHint("Connect from the server's own operating-system account or from root, and give the role a password.")
	}
	if !user.Login {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "role %q is not permitted to log in", user.Name)
	}
	return user, nil
}

func (a *authenticator) expired(user *catalog.User) bool {
	return user.ValidUntilMicros != nil && *user.ValidUntilMicros < a.env.Now().UnixMicro()
}

func (a *authenticator) passwordOf(user *catalog.User) *catalog.Verifier {
	switch {
	case user == nil:
		return nil
	case user.ID == catalog.RootID && a.rootPassword != nil:
		return a.rootPassword
	}
	return user.Password
}
