package frontend

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const invalidGrant sqlerr.Code = "0LP01"

const publicRole = "public"

// accessDrafter is drafterOf for the statements about users, owners and privileges.
func accessDrafter(statement parse.Statement) (command string, write func(*draft) error) {
	verb := map[bool]string{false: "GRANT", true: "REVOKE"}
	switch n := statement.(type) {
	case *parse.CreateUser:
		return "CREATE ROLE", func(d *draft) error { return d.createUser(n) }
	case *parse.AlterUser:
		return "ALTER ROLE", func(d *draft) error { return d.alterUser(n) }
	case *parse.DropUser:
		return "DROP ROLE", func(d *draft) error { return d.dropUsers(n) }
	case *parse.GrantRole:
		return verb[n.Revoke] + " ROLE", func(d *draft) error { return d.grantRoles(n) }
	case *parse.Grant:
		return verb[n.Revoke], func(d *draft) error { return d.grant(n) }
	case *parse.AlterOwner:
		return "ALTER " + string(n.Object), func(d *draft) error { return d.alterOwner(n) }
	}
	return "", nil
}

func (sc *scope) findUser(role parse.Role) (*catalog.User, error) {
	switch user := sc.Catalog.FindUser(role.Name); {
	case role.Keyword && role.Name == "session_user":
		return sc.Catalog.User(sc.session.settings.who.session), nil
	case role.Keyword:
		return sc.Rights.User, nil
	case user != nil:
		return user, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", role.Name)
}

// editUser returns the copy of a user that the change puts in its place.
func (d *draft) editUser(user *catalog.User) *catalog.User {
	if i := slices.IndexFunc(d.change.Users, func(u *catalog.User) bool { return u.ID == user.ID }); i >= 0 {
		return d.change.Users[i]
	}
	edited := *user
	edited.Roles, edited.Administers = slices.Clone(user.Roles), slices.Clone(user.Administers)
	d.change.Users = append(d.change.Users, &edited)
	return &edited
}

func (sc *scope) checkUserFree(name string) error {
	switch {
	case name == publicRole || name == noRole || strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", name)
	case sc.Catalog.FindUser(name) != nil:
		return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", name)
	}
	return nil
}

func (sc *scope) manages(user *catalog.User) bool {
	return sc.Rights.Super || sc.Rights.CreateUser && sc.Rights.MayAdminister(user)
}

func errNotManager(verb string, user *catalog.User) error {
	return denied("to %s role %q", verb, user.Name).
		WithDetail("It takes a superuser or, for other roles than those, CREATEROLE and the ADMIN option on the role.")
}

func (d *draft) createUser(n *parse.CreateUser) error {
	if !d.Rights.Super && !d.Rights.CreateUser {
		return denied("to create role").WithDetail("Only roles with the CREATEROLE attribute may create roles.")
	}
	if err := d.checkUserFree(n.Name); err != nil {
		return err
	}
	user := d.editUser(&catalog.User{ID: d.newID(), Name: n.Name, Inherit: true})
	if !d.Rights.Super {
		creator := d.editUser(d.Rights.User)
		creator.Administers = append(creator.Administers, user.ID)
	}
	for _, name := range n.Options.InRoles {
		role, err := d.administered(name)
		if err != nil {
			return err
		}
		user.Roles = including(user.Roles, role.ID)
	}
	return d.setUserOptions(user, n.Options)
}

func (d *draft) alterUser(n *parse.AlterUser) error {
	user, err := d.findUser(n.User)
	if err != nil {
		return err
	}
	o := n.Options
	onlyPassword := n.RenameTo == "" && o.Super == nil && o.CreateDB == nil && o.CreateUser == nil && o.Login == nil && o.Inherit == nil && o.ValidUntil == nil
	who := d.session.settings.who
	switch {
	case !d.manages(user) && (user.ID != d.Rights.ID || !onlyPassword):
		return errNotManager("alter", user)
	case user.ID == catalog.RootID && !onlyPassword:
		return denied("to alter role %q", user.Name).WithDetail("Only the password of the first superuser can change.")
	case user.ID == catalog.RootID && d.session.options.RootPassword != nil:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the password of %q is set by FRESHET_ROOT_PASSWORD", user.Name).
			WithHint("Change that variable, and restart the server.")
	case n.RenameTo == "":
		return d.setUserOptions(d.editUser(user), o)
	case user.ID == who.session || user.ID == who.role:
		return sqlerr.New(sqlerr.FeatureNotSupported, "current user cannot be renamed")
	}
	d.editUser(user).Name = n.RenameTo
	return d.checkUserFree(n.RenameTo)
}

func (d *draft) setUserOptions(user *catalog.User, o parse.UserOptions) (err error) {
	was := *user
	for _, flag := range []struct{ field, value *bool }{
		{&user.Super, o.Super}, {&user.CreateDB, o.CreateDB}, {&user.CreateUser, o.CreateUser}, {&user.Login, o.Login}, {&user.Inherit, o.Inherit},
	} {
		if flag.value != nil {
			*flag.field = *flag.value
		}
	}
	if !d.Rights.Super && (user.Super != was.Super || user.CreateDB != was.CreateDB && !d.Rights.CreateDB) {
		return denied("to give or take an attribute that the current role lacks")
	}
	if o.ValidUntil != nil {
		user.ValidUntilMicros = nil
		if !strings.EqualFold(*o.ValidUntil, "infinity") {
			until, err := d.session.decode(types.Timestamptz, []byte(*o.ValidUntil), false)
			if err != nil {
				return err
			}
			user.ValidUntilMicros = &until.Int
		}
	}
	if o.Password != nil {
		user.Password = nil
		if *o.Password != "" {
			user.Password, err = access.NewVerifier(*o.Password, d.session.env.Random)
		}
	}
	return err
}

func (d *draft) dropUsers(n *parse.DropUser) error {
	for _, name := range n.Users {
		user, err := d.findUser(name)
		if err == nil {
			err = d.dropUser(user)
		}
		if err := d.skip(n.IfExists, err, sqlerr.UndefinedObject); err != nil {
			return err
		}
	}
	dropped := func(id catalog.ID) bool { return slices.Contains(d.change.Drop, id) }
	for _, user := range d.Catalog.Users {
		if !dropped(user.ID) && (slices.ContainsFunc(user.Roles, dropped) || slices.ContainsFunc(user.Administers, dropped)) {
			edited := d.editUser(user)
			edited.Roles, edited.Administers = slices.DeleteFunc(edited.Roles, dropped), slices.DeleteFunc(edited.Administers, dropped)
		}
	}
	return nil
}

func (d *draft) dropUser(user *catalog.User) error {
	switch who := d.session.settings.who; {
	case !d.manages(user):
		return errNotManager("drop", user)
	case slices.Contains([]catalog.ID{who.login, who.session, who.role}, user.ID):
		return sqlerr.New(sqlerr.ObjectInUse, "current user cannot be dropped")
	case user.ID == catalog.RootID:
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop role %q because it is required by the database system", user.Name)
	}
	var held []catalog.ID
	for _, a := range d.Catalog.Access {
		if a.Owner == user.ID || slices.ContainsFunc(a.Grants, func(g catalog.Grant) bool { return g.Grantee == user.ID || g.Grantor == user.ID }) {
			held = append(held, a.Object)
		}
	}
	if len(held) > 0 {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "role %q cannot be dropped because some objects depend on it", user.Name).
			WithDetail("%s", d.dependencies(held)).WithHint("Revoke its privileges, and drop what it owns or give that another owner.")
	}
	d.change.Drop = including(d.change.Drop, user.ID)
	return nil
}

// administered returns a role that the user may grant.
func (sc *scope) administered(name parse.Role) (*catalog.User, error) {
	role, err := sc.findUser(name)
	if err == nil && !sc.Rights.MayAdminister(role) {
		err = denied("to grant or revoke role %q", role.Name).WithDetail("It takes the ADMIN option on the role.")
	}
	return role, err
}

func (d *draft) grantRoles(n *parse.GrantRole) error {
	if n.GrantedBy != nil {
		return sqlerr.Unsupported("GRANTED BY for a role")
	}
	for _, name := range n.Roles {
		role, err := d.administered(parse.Role{Name: name})
		if err != nil {
			return err
		}
		for _, grantee := range n.Grantees {
			member, err := d.findUser(grantee)
			if err == nil {
				err = d.grantRole(n, role, d.editUser(member))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) grantRole(n *parse.GrantRole, role, member *catalog.User) error {
	isRole := func(id catalog.ID) bool { return id == role.ID }
	switch {
	case n.Revoke:
		member.Administers = slices.DeleteFunc(member.Administers, isRole)
		if !n.Option {
			member.Roles = slices.DeleteFunc(member.Roles, isRole)
		}
	case access.IsMember(d.Catalog.Apply(&d.change), role.ID, member.ID):
		return sqlerr.New(invalidGrant, "role %q is a member of role %q", role.Name, member.Name)
	default:
		member.Roles = including(member.Roles, role.ID)
		if n.Option {
			member.Administers = including(member.Administers, role.ID)
		}
	}
	return nil
}

func including(ids []catalog.ID, id catalog.ID) []catalog.ID {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}
