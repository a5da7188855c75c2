package frontend

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func (sc *scope) functionName(parts []*pg.Node) (parse.Name, error) {
	all := append([]string{"", ""}, names(parts)...)
	last := len(all) - 1
	name := parse.Name{Database: all[last-2], Schema: all[last-1], Name: all[last], Location: -1}
	return name, sc.checkDatabase(name)
}

func signature(name string, args []types.Type) string {
	shown := make([]string, len(args))
	for i, t := range args {
		shown[i] = t.String()
	}
	return name + "(" + strings.Join(shown, ", ") + ")"
}

func takes(f *catalog.Function, args []types.Type) bool {
	return slices.EqualFunc(f.ArgTypes, args, types.Type.SameValues)
}

func (d *draft) createFunction(n *pg.CreateFunctionStmt, text string) error {
	name, err := d.functionName(n.Funcname)
	if err != nil {
		return err
	}
	schema, err := d.userSchema(name.Schema)
	if err != nil {
		return err
	}
	f, err := bind.Function(d.binding(), n)
	if err != nil {
		return err
	}
	f.Schema, f.Definition = schema.ID, text
	d.change.Functions = append(d.change.Functions, f)
	overloads := d.Functions(schema.Name, f.Name)
	i := slices.IndexFunc(overloads, func(other *catalog.Function) bool { return takes(other, f.ArgTypes) })
	switch {
	case i < 0:
		f.ID = d.newID()
		return nil
	case !n.Replace:
		return sqlerr.New(sqlerr.DuplicateFunction, "function %q already exists with same argument types", f.Name)
	case !overloads[i].Returns.SameValues(f.Returns) || overloads[i].ReturnsSet != f.ReturnsSet:
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "cannot change return type of existing function").
			WithHint("Use DROP FUNCTION %s first.", signature(f.Name, f.ArgTypes))
	case slices.Contains(f.DependsOn, overloads[i].ID):
		return sqlerr.Unsupported("a recursive function")
	}
	f.ID = overloads[i].ID
	return d.checkReplaceable(f.ID)
}

func (d *draft) dropFunctions(n *pg.DropStmt) error {
	var ids []catalog.ID
	for _, object := range n.Objects {
		f, err := d.findFunction(object.GetObjectWithArgs())
		if f != nil {
			ids = append(ids, f.ID)
		} else if err := d.skip(n.MissingOk, err, sqlerr.UndefinedFunction); err != nil {
			return err
		}
	}
	return d.drop(ids, n.Behavior == pg.DropBehavior_DROP_CASCADE)
}

func (sc *scope) findFunction(n *pg.ObjectWithArgs) (*catalog.Function, error) {
	name, err := sc.functionName(n.Objname)
	if err != nil {
		return nil, err
	}
	args := make([]types.Type, len(n.Objargs))
	for i, arg := range n.Objargs {
		args[i], err = bind.Type(arg.GetTypeName())
		if err != nil {
			return nil, err
		}
	}
	overloads := sc.Functions(name.Schema, name.Name)
	if n.ArgsUnspecified && len(overloads) > 1 {
		return nil, sqlerr.New(sqlerr.AmbiguousFunction, "function name %q is not unique", qualified(name)).
			WithHint("Specify the argument list to select the function unambiguously.")
	}
	for _, f := range overloads {
		if n.ArgsUnspecified || takes(f, args) {
			return f, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", signature(qualified(name), args))
}
