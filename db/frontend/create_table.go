package frontend

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func (sc *scope) checkFree(schema catalog.ID, name string) error {
	if sc.Catalog.FindRelation(schema, name) != nil {
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
	}
	return nil
}

// home returns the schema of a new relation, or nil if IF NOT EXISTS skips it.
func (d *draft) home(name parse.Name, ifNotExists bool) (*catalog.Schema, error) {
	if err := d.checkDatabase(name); err != nil {
		return nil, err
	}
	schema, err := d.userSchema(name.Schema)
	if err != nil {
		return nil, err
	}
	if err := d.checkFree(schema.ID, name.Name); err != nil {
		return nil, d.skip(ifNotExists, err, sqlerr.DuplicateTable)
	}
	return schema, nil
}

// create adds a relation to a schema.
func (d *draft) create(r *catalog.Relation, schema catalog.ID) error {
	checkInput := d.checkSettled
	if r.Kind == catalog.Subscription {
		checkInput = d.checkCreated // it has no plan that a replacement could break
	}
	for _, id := range r.DependsOn {
		if input := d.RelationByID(id); input != nil {
			if err := checkInput(input); err != nil {
				return err
			}
		} else if d.Catalog.Function(id) == nil && d.Catalog.Secret(id) == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "an object that %q needs has just been dropped", r.Name)
		}
	}
	r.ID, r.Schema = d.newID(), schema
	r.CreatedMicros, r.CreatedVersion = d.session.env.Now().UnixMicro(), d.session.options.Version
	d.created, d.change.Relations = r, append(d.change.Relations, r)
	r.Job = d.session.settings.jobOptions(r)
	return nil
}

func (sc *scope) bindTable(n *parse.CreateTable) (*catalog.Relation, *logical.Query, error) {
	if readsConnector(n) {
		return nil, nil, sqlerr.Unsupported("CREATE TABLE AS with a connector")
	}
	for _, name := range slices.Sorted(maps.Keys(n.With)) {
		if name != retentionOption {
			return nil, nil, sqlerr.Unsupported("the table option %q", name)
		}
	}
	table, query, err := bind.Table(sc.binding(), n)
	if err != nil {
		return nil, nil, err
	}
	return table, query, setRetention(table, n.With)
}

func (d *draft) createTable(n *parse.CreateTable) error {
	if readsConnector(n) && n.Query == nil {
		return d.createSource(n)
	}
	schema, err := d.home(n.Name, n.IfNotExists)
	if schema == nil {
		return err
	}
	table, _, err := d.bindTable(n)
	if err != nil {
		return err
	}
	return d.addTable(table, schema)
}

func (d *draft) addTable(table *catalog.Relation, schema *catalog.Schema) error {
	if err := d.create(table, schema.ID); err != nil {
		return err
	}
	d.startJob(table, optimize.Table(table))
	return nil
}

// createTableAs runs the query before it creates anything, and commits the rows with the table.
func (s *Session) createTableAs(n *parse.CreateTable) (*result, error) {
	const command = "CREATE TABLE AS"
	if err := s.commitEarlier(); err != nil {
		return nil, err
	}
	var rows *mutation
	err := s.inScope(func(sc *scope) (err error) {
		rows, err = sc.initialRows(n)
		return err
	})
	if err != nil {
		return nil, err
	}
	tag := command
	err = s.define(command, func(d *draft) error {
		schema, err := d.home(n.Name, n.IfNotExists)
		switch {
		case schema == nil:
			return err
		case rows == nil:
			return sqlerr.New(sqlerr.SerializationFailure, "relation %q was dropped meanwhile", n.Name.Name)
		}
		if !n.NoData {
			tag = countedTag("SELECT", rows.rows)
		}
		if err := d.addTable(rows.Table, schema); err != nil {
			return err
		}
		d.jobs[0].Rows = rows.writes()
		return nil
	})
	return done(tag, err)
}

// initialRows returns the table of CREATE TABLE AS with its rows, or nil if IF NOT EXISTS skips it.
func (sc *scope) initialRows(n *parse.CreateTable) (*mutation, error) {
	if schema, err := (&draft{scope: sc}).home(n.Name, n.IfNotExists); schema == nil {
		return nil, err
	}
	table, query, err := sc.bindTable(n)
	if err != nil {
		return nil, err
	}
	insert := &bind.Write{Kind: bind.Insert, Table: table}
	if n.NoData {
		return &mutation{Write: insert}, nil
	}
	p, err := sc.planBound(&bind.Bound{Query: query, Write: insert})
	if err != nil {
		return nil, err
	}
	return sc.mutateBy(p, nil, !sc.session.txn.explicit)
}
