package system

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// userCatalogs describe users and privileges. None shows a password's verifier, even to a superuser.
var userCatalogs = []*relation{pgRoles, pgUser, pgAuthMembers, rwUsers, tablePrivileges}

func validUntil(u *catalog.User) types.Datum {
	if u.ValidUntilMicros == nil {
		return null
	}
	return integer(*u.ValidUntilMicros)
}

func isRoot(u *catalog.User) types.Datum { return boolean(u.ID == catalog.RootID) }

var pgRoles = declare(12000, resolve.PgCatalog, "pg_roles", `
	rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool, rolcreatedb bool, rolcanlogin bool,
	rolreplication bool, rolconnlimit int4 = -1, rolpassword text = ********, rolvaliduntil timestamptz,
	rolbypassrls bool, rolconfig text[] = null, oid oid`,
	func(c *Context, emit emitter) {
		for _, u := range c.Catalog.Users {
			emit(row{
				{"rolname", text(u.Name)},
				{"rolsuper", boolean(u.Super)},
				{"rolinherit", boolean(u.Inherit)},
				{"rolcreaterole", boolean(u.CreateUser)},
				{"rolcreatedb", boolean(u.CreateDB)},
				{"rolcanlogin", boolean(u.Login)},
				{"rolreplication", isRoot(u)},
				{"rolvaliduntil", validUntil(u)},
				{"rolbypassrls", isRoot(u)},
				{"oid", integer(u.ID)},
			})
		}
	})

var pgUser = declare(12014, resolve.PgCatalog, "pg_user", `
	usename name, usesysid oid, usecreatedb bool, usesuper bool, userepl bool, usebypassrls bool,
	passwd text = ********, valuntil timestamptz, useconfig text[] = null`,
	func(c *Context, emit emitter) {
		for _, u := range c.Catalog.Users {
			if u.Login {
				emit(row{
					{"usename", text(u.Name)},
					{"usesysid", integer(u.ID)},
					{"usecreatedb", boolean(u.CreateDB)},
					{"usesuper", boolean(u.Super)},
					{"userepl", isRoot(u)},
					{"usebypassrls", isRoot(u)},
					{"valuntil", validUntil(u)},
				})
			}
		}
	})

var pgAuthMembers = declare(1261, resolve.PgCatalog, "pg_auth_members",
	"oid oid = 0, roleid oid, member oid, grantor oid = 10, admin_option bool, inherit_option bool, set_option bool",
	func(c *Context, emit emitter) {
		for _, u := range c.Catalog.Users {
			for _, role := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.Roles, u.Administers)))) {
				member := slices.Contains(u.Roles, role)
				emit(row{
					{"roleid", integer(role)},
					{"member", integer(u.ID)},
					{"admin_option", boolean(slices.Contains(u.Administers, role))},
					{"inherit_option", boolean(member && u.Inherit)},
					{"set_option", boolean(member)},
				})
			}
		}
	})

var rwUsers = declare(13202, resolve.RwCatalog, "rw_users", "id int4, name varchar, is_super bool, create_db bool, create_user bool, can_login bool, is_admin bool",
	func(c *Context, emit emitter) {
		for _, u := range c.Catalog.Users {
			emit(row{
				{"id", integer(u.ID)},
				{"name", text(u.Name)},
				{"is_super", boolean(u.Super)},
				{"create_db", boolean(u.CreateDB)},
				{"create_user", boolean(u.CreateUser)},
				{"can_login", boolean(u.Login)},
				{"is_admin", isRoot(u)},
			})
		}
	})

var tablePrivileges = declare(13150, resolve.InformationSchema, "table_privileges", `grantor name, grantee name, table_catalog name,
	table_schema name, table_name name, privilege_type varchar, is_grantable varchar, with_hierarchy varchar`,
	func(c *Context, emit emitter) {
		for _, r := range c.userRelations(catalog.Table, catalog.View, catalog.MaterializedView, catalog.Source) {
			for _, g := range access.Grants(c.Catalog, r.ID) {
				parties := row{
					{"grantor", text(c.userName(g.Grantor))},
					{"grantee", either(g.Grantee == catalog.Public, "PUBLIC", c.userName(g.Grantee))},
				}
				for _, name := range access.Names(g.Privileges) {
					grantable := g.Options&access.Named(name) != 0 || g.Grantee == c.Catalog.AccessTo(r.ID).Owner
					emit(parties, c.asTable(r), row{
						{"privilege_type", text(name)},
						{"is_grantable", yesOrNo(grantable)},
						{"with_hierarchy", yesOrNo(name == "SELECT")},
					})
				}
			}
		}
	})

// userName returns "" if there is no such user.
func (c *Context) userName(id catalog.ID) string {
	if u := c.Catalog.User(id); u != nil {
		return u.Name
	}
	return ""
}

func (c *Context) ownerName(id catalog.ID) types.Datum {
	return text(c.userName(c.Catalog.AccessTo(id).Owner))
}

// derived computes the columns that follow from the id in a row's first column. See columnsOf.
var derived = map[string]func(*Context, catalog.ID) types.Datum{
	"@owner": func(c *Context, id catalog.ID) types.Datum {
		return integer(c.Catalog.AccessTo(id % primaryIndexIDs).Owner)
	},
	"@grants": (*Context).grantList,
	// PostgreSQL shows NULL for the defaults.
	"@acl": func(c *Context, id catalog.ID) types.Datum {
		if a := c.Catalog.AccessTo(id); !a.Explicit || a.Object != id {
			return null
		}
		return c.grantList(id)
	},
}

func (c *Context) grantList(id catalog.ID) types.Datum {
	name := func(id catalog.ID) string {
		if id == catalog.Public {
			return ""
		}
		return roleName(c, id)
	}
	var items []string
	if id >= catalog.FirstUserID {
		for _, g := range access.Grants(c.Catalog, id) {
			items = append(items, name(g.Grantee)+"="+access.Letters(g)+"/"+name(g.Grantor))
		}
	}
	return textList(items)
}

// defaultLetters has the privileges that everyone and the owner start with, by acldefault's letter for a kind of object.
var defaultLetters = map[string]struct{ public, owner string }{
	"c": {}, "r": {"", "arwdDxt"}, "s": {"", "rwU"}, "d": {"Tc", "CTc"}, "f": {"X", "X"}, "l": {"U", "U"}, "L": {"", "rw"},
	"n": {"", "UC"}, "p": {"", "sA"}, "t": {"", "C"}, "F": {"", "U"}, "S": {"", "U"}, "T": {"U", "U"},
}

// defaultACL is acldefault.
func defaultACL(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
	letters, known := defaultLetters[string(args[0].Bytes)]
	if !known {
		return null, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized object type abbreviation: %s", args[0].Bytes)
	}
	owner := cmp.Or(roleName(c, catalog.ID(args[1].Int)), strconv.FormatInt(args[1].Int, 10))
	var items []string
	if letters.public != "" {
		items = append(items, "="+letters.public+"/"+owner)
	}
	if letters.owner != "" {
		items = append(items, owner+"="+letters.owner+"/"+owner)
	}
	return textList(items), nil
}

var (
	currentUser = of(func(c *Context) types.Datum { return text(c.Rights.Name) })
	sessionUser = of(func(c *Context) types.Datum { return text(c.Rights.Catalog.User(c.Session.User()).Name) })
)

func roleID(c *Context, parts []string) (catalog.ID, error) {
	name := strings.Join(parts, ".")
	if u := c.Catalog.FindUser(name); u != nil {
		return u.ID, nil
	}
	return 0, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
}

func roleName(c *Context, id catalog.ID) string {
	if name := c.userName(id); name != "" {
		return parse.QuoteIdent(name)
	}
	return ""
}

// A privilegeTest answers for one privilege, which is named in upper case.
type privilegeTest func(r *access.Rights, id catalog.ID, name string, withOption bool) (held, known bool)

func among(applicable catalog.Privileges) privilegeTest {
	return func(r *access.Rights, id catalog.ID, name string, withOption bool) (held, known bool) {
		privilege := access.Named(name) & applicable
		if withOption {
			_, options := r.Grantor(id, privilege)
			return options != 0, privilege != 0
		}
		return r.Has(id, privilege), privilege != 0
	}
}

func ofRole(r *access.Rights, id catalog.ID, name string, withOption bool) (held, known bool) {
	known = name == "USAGE" || name == "MEMBER" || name == "SET"
	switch {
	case withOption:
		return r.MayAdminister(r.Catalog.User(id)), known
	case name == "USAGE":
		return r.ActsAs(id), known
	}
	return r.MayBecome(id), known
}

// hasPrivilege makes a function such as has_table_privilege. Its first argument, the user, may be left
// out, so fromEnd gives the position of the object counting from the last argument.
func hasPrivilege(fromEnd int, find finder, name func(*Context, catalog.ID) string, test privilegeTest) function {
	return func(c *Context, call *expr.Expr, args []types.Datum) (types.Datum, error) {
		at := len(args) - fromEnd
		user := c.Rights.ID
		var err error
		if at > 0 && call.Args[0].Type.Kind != types.KindText {
			user = catalog.ID(args[0].Int)
		} else if at > 0 {
			user, err = roleID(c, []string{string(args[0].Bytes)})
			if err != nil && string(args[0].Bytes) != "public" {
				return null, err
			}
		}
		id, err := c.objectArgument(call.Args[at].Type, args[at], find)
		if err != nil || name(c, id) == "" {
			return null, err
		}
		return holdsAny(access.Of(c.Catalog, user), id, string(args[len(args)-1].Bytes), test)
	}
}

func holdsAny(r *access.Rights, id catalog.ID, list string, test privilegeTest) (types.Datum, error) {
	found := false
	for item := range strings.SplitSeq(list, ",") {
		name, option, _ := strings.Cut(strings.ToUpper(strings.TrimSpace(item)), " ")
		held, known := test(r, id, name, option != "")
		if !known || option != "" && option != "WITH GRANT OPTION" && option != "WITH ADMIN OPTION" {
			return null, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized privilege type: %q", strings.TrimSpace(item))
		}
		found = found || held
	}
	return boolean(found), nil
}
