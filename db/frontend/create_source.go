package frontend

import (
	"cmp"
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// readsConnector reports whether a CREATE TABLE has any clause that only a connector gives a meaning.
func readsConnector(n *parse.CreateTable) bool {
	_, named := n.With[connectorOption]
	return named || n.Format.Format != "" || n.Star != nil || n.Includes != nil
}

// createSource declares a source, or a table with a connector.
func (d *draft) createSource(n *parse.CreateTable) error {
	schema, err := d.home(n.Name, n.IfNotExists)
	if schema == nil {
		return err
	}
	r, err := d.bindSource(n)
	if err == nil && r.Kind == catalog.Table {
		err = setRetention(r, n.With)
	}
	if err == nil {
		_, err = d.validateSource(r)
	}
	switch {
	case err != nil:
		return err
	case r.Kind == catalog.Table:
		return d.addTable(r, schema)
	}
	return d.create(r, schema.ID)
}

func (d *draft) bindSource(written *parse.CreateTable) (*catalog.Relation, error) {
	n, with, declared := *written, maps.Clone(written.With), &catalog.Relation{Definition: written.Text()}
	if !n.Source {
		delete(with, retentionOption)
	}
	if err := d.declareConnector(declared, with, n.Format); err != nil {
		return nil, err
	}
	var err error
	n.Columns = slices.Clone(n.Columns)
	if n.Star != nil || len(n.Columns) == 0 {
		if err = d.addExternalColumns(&n, declared); err != nil {
			return nil, err
		}
	}
	declared.Connector.Includes, err = addIncludedColumns(&n, declared.Connector)
	if err != nil {
		return nil, err
	}
	r, _, err := bind.Table(d.binding(), &n)
	if err != nil {
		return nil, err
	}
	r.Definition = declared.Definition
	setConnector(r, declared.Connector)
	return r, nil
}

func (d *draft) addExternalColumns(n *parse.CreateTable, declared *catalog.Relation) error {
	var fields []types.Field
	err := d.reachOutside(func(o registry.Outside, e env.Env, cancel *env.Cancel) (err error) {
		fields, err = o.ExternalColumns(e, cancel, d.Catalog, declared)
		return err
	})
	if err != nil {
		return err
	} else if fields == nil && (n.Star != nil || n.Includes == nil) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "the columns must be listed, since there is no external schema to take them from")
	}
	at := 0
	if n.Star != nil {
		at = *n.Star
	}
	for i, field := range fields {
		column, err := parse.ColumnOf(field.Name, field.Type.String())
		if err != nil {
			return err
		}
		n.Columns = slices.Insert(n.Columns, at+i, column)
	}
	return nil
}

func addIncludedColumns(n *parse.CreateTable, c *catalog.Connector) (includes []catalog.Include, err error) {
	for _, include := range n.Includes {
		if err := registry.CheckInclude(c, include.Field); err != nil {
			return nil, sqlerr.From(err).At(include.Location)
		}
		name, t := "_rw_"+c.Name+"_"+include.Field, format.IncludeType(include.Field)
		if include.Header != nil {
			name, t = name+"_"+*include.Header, types.Bytea
			if include.Text {
				t = types.Varchar
			}
		}
		column, err := parse.ColumnOf(cmp.Or(include.As, name), t.String())
		if err != nil {
			return nil, err
		}
		includes = append(includes, catalog.Include{Column: len(n.Columns), Field: include.Field, Header: include.Header})
		n.Columns = append(n.Columns, column)
	}
	return includes, nil
}

// validateSource checks that a relation's connector works, and returns its splits.
func (d *draft) validateSource(r *catalog.Relation) (splits []connector.Split, err error) {
	if r.IsCDCSource() {
		return nil, d.checkAlteredCDCSource(r)
	}
	err = d.reachOutside(func(o registry.Outside, e env.Env, cancel *env.Cancel) error {
		splits, err = o.ValidateSource(e, cancel, d.Catalog, r)
		return err
	})
	return splits, err
}

// reachOutside lets other DDL go ahead during a call that may be slow. If any does, the draft is made again.
func (d *draft) reachOutside(call func(registry.Outside, env.Env, *env.Cancel) error) error {
	s := d.session
	if explaining := d.change.Base == 0; !explaining {
		s.ddl.Unlock()
		defer func() { _ = s.ddl.Lock(s.env, new(env.Cancel)) }() // that token never fires
	}
	err := call(s.options.Outside, s.env, s.cancel)
	return cmp.Or(s.cancel.Err(), err)
}
