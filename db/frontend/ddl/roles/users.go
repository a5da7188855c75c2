// Package roles plans the statements about users, roles, owners and privileges.
//
// Unlike other DDL, each of these checks for itself that the current user may make its change.
package roles

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const invalidGrant sqlerr.Code = "0LP01"

const publicRole = "public"

func findUser(sc *scope.Scope, role parse.Role) (*catalog.User, error) {
	switch user := sc.Catalog.FindUser(role.Name); {
	case role.Keyword && role.Name == "session_user":
		return sc.Catalog.User(sc.Caller.Settings.Who.Session), nil
	case role.Keyword:
		return sc.Rights.User, nil
	case user != nil:
		return user, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", role.Name)
}

func checkUserFree(sc *scope.Scope, name string) error {
	switch {
	case name == publicRole || name == scope.NoRole || strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", name)
	case sc.Catalog.FindUser(name) != nil:
		return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", name)
	}
	return nil
}

// manages reports whether the current user may alter and drop a user.
func manages(sc *scope.Scope, user *catalog.User) bool {
	return sc.Rights.Super || sc.Rights.CreateUser && sc.Rights.MayAdminister(user)
}

func errNotManager(verb string, user *catalog.User) error {
	return scope.Denied("to %s role %q", verb, user.Name).
		WithDetail("It takes a superuser or, for other roles than those, CREATEROLE and the ADMIN option on the role.")
}

// CreateUser plans CREATE USER or CREATE ROLE.
func CreateUser(tx *catalogtxn.Txn, n *parse.CreateUser) error {
	sc := tx.Scope
	if !sc.Rights.Super && !sc.Rights.CreateUser {
		return scope.Denied("to create role").WithDetail("Only roles with the CREATEROLE attribute may create roles.")
	}
	if err := checkUserFree(sc, n.Name); err != nil {
		return err
	}
	user := tx.EditUser(&catalog.User{ID: tx.NewID(), Name: n.Name, Inherit: true})
	if !sc.Rights.Super {
		creator := tx.EditUser(sc.Rights.User)
		creator.Administers = append(creator.Administers, user.ID)
	}
	for _, name := range n.Options.InRoles {
		role, err := administered(sc, name)
		if err != nil {
			return err
		}
		user.Roles = including(user.Roles, role.ID)
	}
	return setUserOptions(tx, user, n.Options)
}

// AlterUser plans ALTER USER. Any user may change its own password.
func AlterUser(tx *catalogtxn.Txn, n *parse.AlterUser) error {
	sc := tx.Scope
	user, err := findUser(sc, n.User)
	if err != nil {
		return err
	}
	o := n.Options
	keepsAttributes := o.Super == nil && o.CreateDB == nil && o.CreateUser == nil && o.Login == nil && o.Inherit == nil
	onlyPassword := keepsAttributes && o.ValidUntil == nil && n.RenameTo == ""
	who := sc.Caller.Settings.Who
	switch {
	case !manages(sc, user) && (user.ID != sc.Rights.ID || !onlyPassword):
		return errNotManager("alter", user)
	case user.ID == catalog.RootID && !onlyPassword:
		return scope.Denied("to alter role %q", user.Name).
			WithDetail("Only the password of the first superuser can change.")
	case user.ID == catalog.RootID && sc.Caller.Options.RootPasswordFixed:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the password of %q is set by FRESHET_ROOT_PASSWORD", user.Name).
			WithHint("Change that variable, and restart the server.")
	case n.RenameTo == "":
		return setUserOptions(tx, tx.EditUser(user), o)
	case user.ID == who.Session || user.ID == who.Role:
		return sqlerr.New(sqlerr.FeatureNotSupported, "current user cannot be renamed")
	}
	tx.EditUser(user).Name = n.RenameTo
	return checkUserFree(sc, n.RenameTo)
}

func setUserOptions(tx *catalogtxn.Txn, user *catalog.User, o parse.UserOptions) (err error) {
	sc := tx.Scope
	was := *user
	for _, flag := range []struct{ field, value *bool }{
		{&user.Super, o.Super},
		{&user.CreateDB, o.CreateDB},
		{&user.CreateUser, o.CreateUser},
		{&user.Login, o.Login},
		{&user.Inherit, o.Inherit},
	} {
		if flag.value != nil {
			*flag.field = *flag.value
		}
	}
	if !sc.Rights.Super && (user.Super != was.Super || user.CreateDB != was.CreateDB && !sc.Rights.CreateDB) {
		return scope.Denied("to give or take an attribute that the current role lacks")
	}
	if o.ValidUntil != nil {
		user.ValidUntilMicros = nil
		if !strings.EqualFold(*o.ValidUntil, "infinity") {
			until, err := sc.Caller.Decode(types.Timestamptz, []byte(*o.ValidUntil), false)
			if err != nil {
				return err
			}
			user.ValidUntilMicros = &until.Int
		}
	}
	if o.Password != nil {
		user.Password = nil
		if *o.Password != "" {
			user.Password, err = access.NewVerifier(*o.Password, sc.Caller.Env.Random)
		}
	}
	return err
}

// DropUsers plans DROP USER, and takes the users out of the roles of those who remain.
func DropUsers(tx *catalogtxn.Txn, n *parse.DropUser) error {
	sc := tx.Scope
	for _, name := range n.Users {
		user, err := findUser(sc, name)
		if err == nil {
			err = dropUser(tx, user)
		}
		if err := tx.Skip(n.IfExists, err, sqlerr.UndefinedObject); err != nil {
			return err
		}
	}
	dropped := tx.Drops
	for _, user := range sc.Catalog.Users {
		if !dropped(user.ID) && (slices.ContainsFunc(user.Roles, dropped) || slices.ContainsFunc(user.Administers, dropped)) {
			edited := tx.EditUser(user)
			edited.Roles = slices.DeleteFunc(edited.Roles, dropped)
			edited.Administers = slices.DeleteFunc(edited.Administers, dropped)
		}
	}
	return nil
}

func dropUser(tx *catalogtxn.Txn, user *catalog.User) error {
	sc := tx.Scope
	switch who := sc.Caller.Settings.Who; {
	case !manages(sc, user):
		return errNotManager("drop", user)
	case slices.Contains([]catalog.ID{who.Login, who.Session, who.Role}, user.ID):
		return sqlerr.New(sqlerr.ObjectInUse, "current user cannot be dropped")
	case user.ID == catalog.RootID:
		return sqlerr.New(sqlerr.DependentObjectsStillExist,
			"cannot drop role %q because it is required by the database system", user.Name)
	}
	var held []catalog.ID
	for _, a := range sc.Catalog.Access {
		involvesUser := func(g catalog.Grant) bool {
			return g.Grantee == user.ID || g.Grantor == user.ID
		}
		if a.Owner == user.ID || slices.ContainsFunc(a.Grants, involvesUser) {
			held = append(held, a.Object)
		}
	}
	if len(held) > 0 {
		return sqlerr.New(sqlerr.DependentObjectsStillExist,
			"role %q cannot be dropped because some objects depend on it", user.Name).
			WithDetail("%s", sc.Names.ListDependants(held)).
			WithHint("Revoke its privileges, and drop what it owns or give that another owner.")
	}
	if !tx.Drops(user.ID) {
		tx.Drop(user.ID)
	}
	return nil
}

// administered returns a role that the user may grant.
func administered(sc *scope.Scope, name parse.Role) (*catalog.User, error) {
	role, err := findUser(sc, name)
	if err == nil && !sc.Rights.MayAdminister(role) {
		err = scope.Denied("to grant or revoke role %q", role.Name).WithDetail("It takes the ADMIN option on the role.")
	}
	return role, err
}

// GrantRoles plans GRANT or REVOKE of membership in roles.
func GrantRoles(tx *catalogtxn.Txn, n *parse.GrantRole) error {
	sc := tx.Scope
	if n.GrantedBy != nil {
		return sqlerr.Unsupported("GRANTED BY for a role")
	}
	for _, name := range n.Roles {
		role, err := administered(sc, parse.Role{Name: name})
		if err != nil {
			return err
		}
		for _, grantee := range n.Grantees {
			member, err := findUser(sc, grantee)
			if err == nil {
				err = grantRole(tx, n, role, tx.EditUser(member))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func grantRole(tx *catalogtxn.Txn, n *parse.GrantRole, role, member *catalog.User) error {
	isRole := func(id catalog.ID) bool { return id == role.ID }
	switch {
	case n.Revoke:
		member.Administers = slices.DeleteFunc(member.Administers, isRole)
		if !n.Option {
			member.Roles = slices.DeleteFunc(member.Roles, isRole)
		}
	case access.IsMember(tx.After(), role.ID, member.ID):
		return sqlerr.New(invalidGrant, "role %q is a member of role %q", role.Name, member.Name)
	default:
		member.Roles = including(member.Roles, role.ID)
		if n.Option {
			member.Administers = including(member.Administers, role.ID)
		}
	}
	return nil
}

// including adds an id to a list, unless it is there.
func including(ids []catalog.ID, id catalog.ID) []catalog.ID {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}
