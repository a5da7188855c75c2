package frontend

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// The warnings of a GRANT or REVOKE that could not do all that it says.
const (
	privilegeNotRevoked sqlerr.Code = "01006"
	privilegeNotGranted sqlerr.Code = "01007"
)

func grantable(object parse.Object) catalog.Privileges {
	switch object {
	case parse.Database:
		return access.OnDatabase
	case parse.Schema:
		return access.OnSchema
	case parse.Function:
		return catalog.Execute
	case parse.Secret:
		return catalog.Usage
	case parse.Table, parse.View:
		return access.OnTable
	}
	return catalog.Select
}

func privilegesOf(n *parse.Grant) (set catalog.Privileges, err error) {
	if n.Privileges == nil {
		return grantable(n.Object), nil
	}
	for _, name := range n.Privileges {
		switch privilege := access.Named(name); {
		case privilege == 0:
			return 0, sqlerr.New(sqlerr.SyntaxError, "unrecognized privilege type %q", name)
		case privilege&grantable(n.Object) == 0:
			return 0, sqlerr.New(invalidGrant, "invalid privilege type %s for %s", strings.ToUpper(name), noun(n.Object))
		default:
			set |= privilege
		}
	}
	return set, nil
}

func (d *draft) grant(n *parse.Grant) error {
	privileges, err := privilegesOf(n)
	if err != nil {
		return err
	}
	grantees, err := d.grantees(n)
	if err != nil {
		return err
	}
	by := d.Rights
	if n.GrantedBy != nil {
		user, err := d.userToBecome(*n.GrantedBy)
		if err != nil {
			return err
		}
		by = access.Of(d.Catalog, user.ID)
	}
	ids, err := d.grantedObjects(n)
	for _, id := range ids {
		if err == nil {
			err = d.grantOn(n, id, by, grantees, privileges)
		}
	}
	return err
}

func (sc *scope) userToBecome(name parse.Role) (*catalog.User, error) {
	user, err := sc.findUser(name)
	if err == nil && !sc.Rights.MayBecome(user.ID) {
		err = sqlerr.New(sqlerr.InsufficientPrivilege, "must be able to SET ROLE %q", user.Name)
	}
	return user, err
}

func (sc *scope) grantees(n *parse.Grant) (ids []catalog.ID, err error) {
	for _, name := range n.Grantees {
		user := &catalog.User{ID: catalog.Public}
		if name.Name != publicRole {
			user, err = sc.findUser(name)
			if err != nil {
				return nil, err
			}
		} else if n.Option && !n.Revoke {
			return nil, sqlerr.New(invalidGrant, "grant options can only be granted to roles")
		}
		ids = append(ids, user.ID)
	}
	return ids, nil
}

func (d *draft) grantOn(n *parse.Grant, id catalog.ID, by *access.Rights, grantees []catalog.ID, wanted catalog.Privileges) error {
	if n.Revoke && n.Privileges == nil {
		wanted, _ = access.Applicable(d.Catalog, id)
	}
	grantor, privileges := by.Grantor(id, wanted)
	if privileges == 0 && !by.Has(id, ^catalog.Privileges(0)) {
		return denied("for %s", d.describe(id))
	}
	if privileges == 0 || privileges != wanted && n.Privileges != nil {
		warning := sqlerr.New(privilegeNotGranted, "not all privileges were granted for %s", d.describe(id))
		if n.Revoke {
			warning = sqlerr.New(privilegeNotRevoked, "not all privileges could be revoked for %s", d.describe(id))
		}
		d.warnings = append(d.warnings, warning)
	}
	if privileges == 0 {
		return nil
	}
	edited := access.Edit(d.Catalog, id)
	d.change.Access = append(d.change.Access, edited)
	for _, grantee := range grantees {
		g := catalog.Grant{Grantee: grantee, Grantor: grantor, Privileges: privileges}
		if n.Option {
			g.Options = privileges
		}
		if !n.Revoke {
			access.Give(edited, g)
			continue
		}
		g.Privileges &^= g.Options
		if access.Take(edited, g) && !n.Cascade {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "dependent privileges exist").WithHint("Use CASCADE to revoke them too.")
		}
	}
	return nil
}

func (sc *scope) grantedObjects(n *parse.Grant) (ids []catalog.ID, err error) {
	for _, signature := range n.Functions {
		id, err := sc.findOwned(n.Object, parse.Name{}, signature)
		if err != nil {
			return nil, err
		}
		ids = including(ids, id)
	}
	for _, name := range n.Names {
		if n.InSchemas {
			schema, err := sc.findSchema(name)
			if err != nil {
				return nil, err
			}
			ids = append(ids, sc.members(schema.ID, n.Object)...)
			continue
		}
		id, err := sc.findOwned(n.Object, name, nil)
		if err != nil {
			return nil, err
		}
		ids = including(ids, id)
	}
	return ids, nil
}

// tableLike are the kinds that TABLE stands for, as in PostgreSQL, where a source is a foreign table.
var tableLike = []catalog.Kind{catalog.Table, catalog.View, catalog.MaterializedView, catalog.Source}

func (sc *scope) members(schema catalog.ID, object parse.Object) (ids []catalog.ID) {
	for _, f := range sc.Catalog.Functions {
		if object == parse.Function && f.Schema == schema {
			ids = append(ids, f.ID)
		}
	}
	for _, secret := range sc.Catalog.Secrets {
		if object == parse.Secret && secret.Schema == schema {
			ids = append(ids, secret.ID)
		}
	}
	for _, r := range sc.Relations() {
		if r.Schema == schema && (objects[r.Kind] == object || object == parse.Table && slices.Contains(tableLike, r.Kind)) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// findOwned returns an object that has an owner and privileges of its own.
func (sc *scope) findOwned(object parse.Object, name parse.Name, function *pg.ObjectWithArgs) (catalog.ID, error) {
	switch object {
	case parse.Function:
		f, err := sc.findFunction(function)
		if err != nil {
			return 0, err
		}
		return f.ID, nil
	case parse.Database:
		if database := sc.Catalog.FindDatabase(name.Name); database != nil {
			return database.ID, nil
		}
		return 0, errNoDatabase(name.Name)
	case parse.Index:
		return 0, sqlerr.New(sqlerr.WrongObjectType, "an index has the owner and the privileges of its table")
	case parse.Table:
		if r, err := sc.find(name); err == nil && slices.Contains(tableLike, r.Kind) {
			return r.ID, nil
		}
	}
	return sc.findID(object, name)
}

func (d *draft) alterOwner(n *parse.AlterOwner) error {
	id, err := d.findOwned(n.Object, n.Name, n.Function)
	if err != nil {
		return d.skip(n.IfExists, err, sqlerr.UndefinedTable)
	}
	owner, err := d.userToBecome(n.Owner)
	if err := cmp.Or(d.requireOwner(id), err); err != nil {
		return err
	}
	d.change.Access = append(d.change.Access, access.Transferred(d.Catalog.AccessTo(id), owner.ID))
	switch schema := d.schemaOf(id); {
	case d.Rights.Super:
	case n.Object == parse.Database && !d.Rights.CreateDB:
		return denied("to change owner of database")
	case n.Object == parse.Schema:
		return d.check(d.Database.ID, catalog.Create)
	case schema != 0 && !access.Of(d.Catalog, owner.ID).Has(schema, catalog.Create):
		return denied("for %s", d.describe(schema))
	}
	return nil
}
