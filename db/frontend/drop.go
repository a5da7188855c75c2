package frontend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func (d *draft) dropNamed(n *parse.Drop) error {
	var ids []catalog.ID
	for _, name := range n.Names {
		id, err := d.findID(n.Object, name)
		if err == nil && !slices.Contains(ids, id) {
			ids = append(ids, id)
		} else if err := d.skip(n.IfExists, err, sqlerr.UndefinedTable, sqlerr.UndefinedObject, sqlerr.InvalidSchemaName); err != nil {
			return err
		}
	}
	return d.drop(ids, n.Cascade)
}

func (sc *scope) findID(object parse.Object, name parse.Name) (catalog.ID, error) {
	if object == parse.Secret {
		secret, err := sc.findSecret(name)
		if err != nil {
			return 0, err
		}
		return secret.ID, nil
	}
	if object == parse.Schema {
		schema, err := sc.findSchema(name)
		if err != nil {
			return 0, err
		}
		return schema.ID, nil
	}
	r, err := sc.findAs(object, name)
	if err != nil {
		return 0, err
	}
	return r.ID, nil
}

// drop removes objects with their indexes and, under CASCADE, with all that depends on them.
func (d *draft) drop(ids []catalog.ID, cascade bool) error {
	all := d.withDependants(ids)
	others := slices.DeleteFunc(slices.Clone(all[len(ids):]), func(id catalog.ID) bool {
		r := d.Catalog.Relation(id)
		return r != nil && (r.IsTransient() || r.Index != nil && slices.Contains(all, r.Index.Relation) ||
			r.Replacement != nil && (r.IsDifference() || slices.Contains(all, r.Replacement.View)))
	})
	what := "the desired objects"
	if len(ids) == 1 {
		what = d.describe(ids[0])
	}
	d.change.Drop = all
	return d.checkCascade(what, others, cascade)
}

func (d *draft) checkCascade(what string, dependants []catalog.ID, cascade bool) error {
	if len(dependants) > 0 && !cascade {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", what).
			WithDetail("%s", d.dependencies(dependants)).WithHint("Drop those first, or add CASCADE to drop them too.")
	}
	for _, id := range dependants {
		d.notice("drop cascades to %s", d.describe(id))
	}
	return nil
}

// withDependants returns distinct objects, followed by all that they contain or that needs them.
func (sc *scope) withDependants(ids []catalog.ID) []catalog.ID {
	all, included := slices.Clone(ids), map[catalog.ID]bool{}
	for _, id := range ids {
		included[id] = true
	}
	visit := func(id, container catalog.ID, needs []catalog.ID) {
		if !included[id] && (included[container] || slices.ContainsFunc(needs, func(id catalog.ID) bool { return included[id] })) {
			all, included[id] = append(all, id), true
		}
	}
	for before := 0; before < len(all); {
		before = len(all)
		for _, schema := range sc.Catalog.Schemas {
			visit(schema.ID, schema.Database, nil)
		}
		for _, secret := range sc.Catalog.Secrets {
			visit(secret.ID, secret.Schema, nil)
		}
		for _, f := range sc.Catalog.Functions {
			visit(f.ID, f.Schema, f.DependsOn)
		}
		for _, r := range sc.Catalog.Relations {
			visit(r.ID, r.Schema, r.DependsOn)
			if r.Replacement != nil {
				visit(r.ID, r.Replacement.View, nil)
			}
		}
	}
	return all
}

func (sc *scope) describe(id catalog.ID) string {
	if r := sc.Catalog.Relation(id); r != nil {
		return kindName(r) + " " + sc.RelationName(r)
	}
	if secret := sc.Catalog.Secret(id); secret != nil {
		return "secret " + parse.QuoteIdent(secret.Name)
	}
	if f := sc.Catalog.Function(id); f != nil {
		return "function " + signature(f.Name, f.ArgTypes)
	}
	if schema := sc.Catalog.Schema(id); schema != nil {
		return "schema " + parse.QuoteIdent(schema.Name)
	}
	if database := sc.Catalog.Database(id); database != nil {
		return "database " + parse.QuoteIdent(database.Name)
	}
	return fmt.Sprintf("object %d", id)
}

func (sc *scope) dependencies(dependants []catalog.ID) string {
	const most = 20
	var listed []string
	for _, id := range dependants[:min(len(dependants), most)] {
		listed = append(listed, sc.describe(id))
	}
	if len(dependants) > most {
		listed = append(listed, fmt.Sprintf("and %d more", len(dependants)-most))
	}
	return "Depending on it: " + strings.Join(listed, ", ") + "."
}
