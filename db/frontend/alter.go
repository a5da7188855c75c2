package frontend

import (
	"cmp"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func errAction(n *parse.Alter) error {
	return sqlerr.New(sqlerr.WrongObjectType, "this form of ALTER does not apply to %s %q", noun(n.Object), n.Name.Name)
}

func (d *draft) editNamed(object parse.Object, name parse.Name) (*catalog.Relation, error) {
	r, err := d.findAs(object, name)
	if err == nil {
		err = cmp.Or(d.requireOwner(r.ID), d.checkSettled(r)) // drafting may look at its rows
	}
	if err != nil {
		return nil, err
	}
	return d.edit(r), nil
}

func (d *draft) alter(n *parse.Alter) error {
	err := d.alterObject(n)
	switch n.Action.(type) {
	case parse.Rename, parse.Swap, parse.SetSchema:
		if err == nil {
			d.followRenames()
		}
	}
	return err
}

func (d *draft) alterObject(n *parse.Alter) error {
	switch n.Object {
	case parse.Schema:
		return d.alterSchema(n)
	case parse.Database:
		return d.alterDatabase(n)
	}
	switch n.Action.(type) {
	case parse.SetJobOption, parse.SetPaused:
		if n.Object == parse.Subscription {
			return errAction(n)
		}
		return d.steer(n)
	}
	r, err := d.editNamed(n.Object, n.Name)
	if err != nil {
		return d.skip(n.IfExists, err, sqlerr.UndefinedTable)
	}
	switch action := n.Action.(type) {
	case parse.Rename:
		d.move(r, r.Schema, action.To)
		return d.checkFree(r.Schema, action.To)
	case parse.Swap:
		return d.swap(r, n.Object, action.With)
	case parse.SetSchema:
		if r.Kind != catalog.Index {
			return d.setSchema(r, action.Schema)
		}
	case parse.SetConnector, parse.ResetOffsets, parse.DropConnector:
		return d.alterConnector(r, action)
	case parse.SetOptions:
		if r.Connector != nil && r.Kind != catalog.Sink {
			return d.alterConnector(r, action)
		}
		if r.Kind == catalog.MaterializedView || r.Kind == catalog.Index || r.Kind == catalog.Sink {
			return setOptions(r, action.Options)
		}
		return sqlerr.Unsupported("changing the options of a %s", kindName(r))
	case parse.SetRetention:
		if r.Kind == catalog.Subscription {
			return d.subscribe(r, r.Feed.Of, action.Interval)
		}
	case parse.AlterWatermark:
		return d.alterWatermark(r, action)
	case parse.RenameColumn:
		return d.renameColumn(r, action)
	case parse.AddColumn:
		if r.Kind == catalog.Table || r.Kind == catalog.Source {
			return d.addColumn(r, action)
		}
	case parse.DropColumn:
		if r.Kind == catalog.Table {
			return d.dropColumn(r, action)
		}
	}
	return errAction(n)
}

// move gives an edited relation a new schema or name, in its definition too.
func (d *draft) move(r *catalog.Relation, schema catalog.ID, name string) {
	r.Schema, r.Name = schema, name
	r.Definition = renamed(r, d.Catalog.Schema(schema).Name)
}

func (d *draft) swap(r *catalog.Relation, object parse.Object, with parse.Name) error {
	other, err := d.editNamed(object, with)
	switch {
	case err != nil:
		return err
	case other.ID == r.ID:
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "cannot swap %q with itself", r.Name)
	}
	name, otherName := r.Name, other.Name
	if r.Schema != other.Schema {
		// Each stays in its own schema.
		if err := d.checkFree(r.Schema, otherName); err != nil {
			return err
		}
		if err := d.checkFree(other.Schema, name); err != nil {
			return err
		}
	}
	d.move(r, r.Schema, otherName)
	d.move(other, other.Schema, name)
	return nil
}

func (d *draft) setSchema(r *catalog.Relation, name string) error {
	schema, err := d.userSchema(name)
	if err != nil || schema.ID == r.Schema {
		return err
	}
	moved := []*catalog.Relation{r}
	for _, index := range d.Catalog.Indexes(r.ID) {
		moved = append(moved, d.edit(index))
	}
	for _, r := range moved {
		if err := d.checkFree(schema.ID, r.Name); err != nil {
			return err
		}
		d.move(r, schema.ID, r.Name)
	}
	return nil
}

func (d *draft) comment(n *parse.Comment) error {
	switch n.Object {
	case parse.Database:
		database, err := d.editDatabase(n.Name.Name)
		if err == nil {
			database.Comment = n.Comment
		}
		return err
	case parse.Schema:
		schema, err := d.editSchema(n.Name)
		if err == nil {
			schema.Comment = n.Comment
		}
		return err
	case parse.Column:
		return d.commentColumn(n)
	case parse.Function:
		return sqlerr.Unsupported("COMMENT ON FUNCTION")
	}
	r, err := d.editNamed(n.Object, n.Name)
	if err == nil {
		r.Comment = n.Comment
	}
	return err
}

func (d *draft) commentColumn(n *parse.Comment) error {
	r, err := d.find(n.Name)
	if err == nil {
		r, err = d.editNamed(objects[r.Kind], n.Name)
	}
	if err != nil {
		return err
	}
	i, err := findColumn(r, n.Column)
	if err == nil {
		r.Columns[i].Comment = n.Comment
	}
	return err
}
