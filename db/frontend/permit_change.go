package frontend

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
)

// authorize checks a finished draft, whatever statement made it, and gives its new objects an owner.
func (d *draft) authorize() error {
	err := cmp.Or(d.authorizeKinds(), d.authorizeNamespaces(), d.authorizeDrops())
	for _, f := range d.change.Functions {
		err = cmp.Or(err, d.authorizeMember(f.ID, f.Schema, d.Catalog.Function(f.ID) == nil), d.requireUse(f.DependsOn))
	}
	for _, secret := range d.change.Secrets {
		err = cmp.Or(err, d.authorizeMember(secret.ID, secret.Schema, d.Catalog.Secret(secret.ID) == nil))
	}
	for _, r := range d.change.Relations {
		err = cmp.Or(err, d.authorizeRelation(r))
	}
	if err != nil {
		return err
	}
	d.assignOwners()
	if len(d.change.Users)+len(d.change.Access) > 0 {
		after := d.Catalog.Apply(&d.change)
		d.pauseLapsedSinks(after)
		d.cancelLapsedReplacements(after)
	}
	return nil
}

// authorizeKinds leaves to superusers every part of a change that has no rule. Users and Access
// are written only by statements that check them as they do so.
func (d *draft) authorizeKinds() error {
	rest := d.change
	rest.Base, rest.Databases, rest.Schemas, rest.Relations, rest.Functions = 0, nil, nil, nil, nil
	rest.Secrets, rest.Drop, rest.Users, rest.Access, rest.Seen = nil, nil, nil, nil, nil
	if !d.Rights.Super && !reflect.ValueOf(rest).IsZero() {
		return denied("to make this change").WithDetail("Only a superuser may.")
	}
	return nil
}

func (d *draft) authorizeNamespaces() (err error) {
	for _, database := range d.change.Databases {
		old := d.Catalog.Database(database.ID)
		if old != nil {
			err = cmp.Or(err, d.requireOwner(old.ID))
		}
		if (old == nil || old.Name != database.Name) && !d.Rights.Super && !d.Rights.CreateDB {
			return denied("to create or rename a database")
		}
	}
	for _, schema := range d.change.Schemas {
		if d.Catalog.Database(schema.Database) != nil {
			old := d.Catalog.Schema(schema.ID)
			if old != nil {
				err = cmp.Or(err, d.requireOwner(old.ID))
			}
			if old == nil || old.Name != schema.Name {
				err = cmp.Or(err, d.check(schema.Database, catalog.Create))
			}
		}
	}
	return err
}

// authorizeMember checks the making or changing of an object that lives in a schema.
func (d *draft) authorizeMember(id, schema catalog.ID, takesName bool) error {
	if id < d.Catalog.NextID {
		if err := d.requireOwner(id); err != nil {
			return err
		}
	}
	if takesName {
		return d.check(schema, catalog.Create)
	}
	return nil
}

func (d *draft) authorizeRelation(r *catalog.Relation) error {
	old := d.Catalog.Relation(r.ID)
	err := d.authorizeMember(r.ID, r.Schema, !r.IsTransient() && (old == nil || old.Schema != r.Schema || old.Name != r.Name))
	before := cmp.Or(old, &catalog.Relation{})
	switch {
	case r.Index != nil:
		err = cmp.Or(d.requireOwner(r.Index.Relation), err)
	case r.Replacement != nil:
		err = cmp.Or(d.requireOwner(r.Replacement.View), err)
	case r.Kind == catalog.Subscription && old == nil:
		err = cmp.Or(err, d.requireRead(d.Catalog.Relation(r.Feed.Of)))
	case r.Kind == catalog.Sink && before.Job.Paused && !r.Job.Paused:
		err = cmp.Or(err, d.checkNotLapsed(d.Catalog, r))
	}
	if c := r.Connector; c != nil && !d.Rights.Super && !slices.Contains(containedConnectors, c.Name) && !reflect.DeepEqual(c, before.Connector) {
		return denied("to use the connector %q", c.Name).WithDetail("Only a superuser may reach files or the network.")
	}
	added := slices.DeleteFunc(slices.Clone(r.DependsOn), func(id catalog.ID) bool {
		return slices.Contains(before.DependsOn, id) || id >= d.Catalog.NextID
	})
	err = cmp.Or(err, d.requireUse(added))
	if r.Needs == nil && r.Kind != catalog.Table && r.Kind != catalog.Index && (old == nil || r.Kind == catalog.View) {
		r.Needs = slices.Clone(d.needs)
	}
	return err
}

// authorizeDrops lets a user drop what it owns, what is in its schemas, and all that depends on those.
func (d *draft) authorizeDrops() error {
	if d.Rights.Super {
		return nil
	}
	permitted := slices.DeleteFunc(slices.Clone(d.change.Drop), func(id catalog.ID) bool {
		schema := d.schemaOf(id)
		return d.Catalog.User(id) == nil && !d.Rights.Owns(id) && (schema == 0 || !d.Rights.Owns(schema))
	})
	for _, r := range d.change.Relations { // DROP COLUMN cascades
		permitted = append(permitted, r.ID)
	}
	permitted = d.withDependants(permitted)
	for _, id := range d.change.Drop {
		if !slices.Contains(permitted, id) {
			return d.requireOwner(id)
		}
	}
	return nil
}

// schemaOf returns the schema that an object is in, or 0.
func (sc *scope) schemaOf(id catalog.ID) catalog.ID {
	if r := sc.Catalog.Relation(id); r != nil {
		return r.Schema
	}
	if f := sc.Catalog.Function(id); f != nil {
		return f.Schema
	}
	if secret := sc.Catalog.Secret(id); secret != nil {
		return secret.Schema
	}
	return 0
}

func (d *draft) assignOwners() {
	if d.Rights.ID == catalog.RootID || d.ids == 0 {
		return
	}
	after := d.Catalog.Apply(&d.change)
	for id := d.Catalog.NextID; id < d.Catalog.NextID+d.ids; id++ {
		stated := slices.ContainsFunc(d.change.Access, func(a *catalog.Access) bool { return a.Object == id })
		if !stated && after.User(id) == nil && after.AccessTo(id).Object == id {
			d.change.Access = append(d.change.Access, &catalog.Access{Object: id, Owner: d.Rights.ID})
		}
	}
}

// pauseLapsedSinks stops the sinks whose owners the change leaves without a right to their rows.
func (d *draft) pauseLapsedSinks(after *catalog.Catalog) {
	for _, r := range after.Relations {
		if r.Kind != catalog.Sink || r.Job.Paused {
			continue
		}
		if id := access.Lapsed(after, r.ID); id != 0 {
			d.edit(r).Job.Paused = true
			d.notice("pausing sink %q, which may no longer use %s", r.Name, d.describe(id))
		}
	}
}

// cancelLapsedReplacements keeps a view that the change locks from being unlocked by a new query.
func (d *draft) cancelLapsedReplacements(after *catalog.Catalog) {
	for _, r := range after.Relations {
		if !r.IsDifference() {
			continue
		}
		if id := access.Lapsed(after, r.Replacement.View); id != 0 {
			d.change.Drop = append(d.change.Drop, r.Replacement.Successor, r.ID)
			d.notice("cancelling the replacement of %s, which may no longer use %s", d.describe(r.Replacement.View), d.describe(id))
		}
	}
}
