package schema

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/codec"
)

// A schema maps each stored thing to what is pinned about it:
//
//	field state.Job Loading  ->  bool omitempty
//	value catalog.Kind 3     ->  MaterializedView
type schema map[string]string

// A describer reads a schema off Go types.
type describer struct {
	// recorded supplies the labels of the types that it has, and labels remembers them.
	recorded schema
	labels   map[reflect.Type]string

	found    schema
	visited  map[string]reflect.Type
	problems []string
}

// describe returns the schema of some root types, and how they break the rules of package codec.
func describe(roots []root, recorded schema) (schema, []string) {
	d := &describer{recorded: recorded, labels: map[reflect.Type]string{}}
	// The first pass learns the label of each renamed type, for new fields of that type to use.
	for range 2 {
		d.found, d.visited, d.problems = schema{}, map[string]reflect.Type{}, nil
		for _, r := range roots {
			d.add("root "+r.name, r.of, "")
		}
	}
	return d.found, d.problems
}

func (d *describer) problem(format string, args ...any) {
	d.problems = append(d.problems, fmt.Sprintf(format, args...))
}

func (d *describer) add(key string, t reflect.Type, options string) {
	containers, leaf := splitContainers(t)
	name := leaf.Kind().String()
	if leaf.Kind() == reflect.Struct || isEnum(leaf) || len(constantsOf(leaf)) > 0 && leaf.Kind() == reflect.String {
		name = d.label(key, leaf)
		d.visit(name, leaf)
	}
	d.found[key] = strings.TrimSpace(containers + name + " " + options)
}

// splitContainers turns []*T into "[]*" and T.
func splitContainers(t reflect.Type) (containers string, leaf reflect.Type) {
	for ; ; t = t.Elem() {
		switch t.Kind() {
		case reflect.Pointer:
			containers += "*"
		case reflect.Slice:
			containers += "[]"
		case reflect.Array:
			containers += fmt.Sprintf("[%d]", t.Len())
		case reflect.Map:
			containers += fmt.Sprintf("map[%s]", t.Key().Kind())
		default:
			return containers, t
		}
	}
}

func (d *describer) label(key string, t reflect.Type) string {
	shape, _, _ := strings.Cut(d.recorded[key], " ")
	if label := shape[strings.LastIndexAny(shape, "*]")+1:]; strings.Contains(label, ".") {
		d.labels[t] = label
		return label
	}
	if label, ok := d.labels[t]; ok {
		return label
	}
	return t.String()
}

func (d *describer) visit(label string, t reflect.Type) {
	if other, seen := d.visited[label]; seen {
		if other != t {
			d.problem("%s and %s both stand for %s", other, t, label)
		}
		return
	}
	d.visited[label] = t
	switch {
	case t.Implements(reflect.TypeFor[cbor.Marshaler]()):
		d.found["type "+label] = "encodes itself"
	case t.Kind() == reflect.Struct:
		d.found["type "+label] = "struct"
		d.addFields(label, t)
	default:
		d.found["type "+label] = t.Kind().String()
		d.addConstants(label, t)
	}
}

func (d *describer) addFields(label string, t reflect.Type) {
	for field := range t.Fields() {
		tag := field.Tag.Get("cbor")
		name, options, _ := strings.Cut(tag, ",")
		switch {
		case field.Anonymous && tag == "":
			d.addFields(label, field.Type) // its fields are stored as the outer struct's
		case tag == "-" || !field.IsExported():
		case name == "":
			d.problem("%s.%s has no stored name in a cbor tag", t, field.Name)
		default:
			d.checkEnum(field.Type)
			d.add("field "+label+" "+name, field.Type, options)
		}
	}
}

func isEnum(t reflect.Type) bool { return t.Implements(reflect.TypeFor[codec.Enum]()) }

// checkEnum requires a small integer type with constants to tell codec which values it knows.
// The wider types are ids and times, whose constants are not all their values.
func (d *describer) checkEnum(t reflect.Type) {
	_, leaf := splitContainers(t)
	small := leaf.Kind() == reflect.Uint8 || leaf.Kind() == reflect.Uint16 || leaf.Kind() == reflect.Int
	if small && !isEnum(leaf) && len(constantsOf(leaf)) > 0 {
		d.problem("%s has constants, and must be unsigned and implement codec.Enum", leaf)
	}
}

func (d *describer) addConstants(label string, t reflect.Type) {
	if label == "sqlerr.Code" {
		return // the SQL standard and PostgreSQL pin these
	}
	var greatest uint64
	for _, c := range constantsOf(t) {
		value, err := types.Eval(token.NewFileSet(), nil, token.NoPos, c.expression)
		if err != nil || value.Value == nil {
			d.problem("the constant %s of %s must have its value written out", c.name, t)
			continue
		}
		key := "value " + label + " " + value.Value.ExactString()
		if other, taken := d.found[key]; taken {
			d.problem("%s and %s of %s have one value", other, c.name, t)
		}
		d.found[key] = c.name
		if n, err := strconv.ParseUint(value.Value.ExactString(), 10, 64); err == nil {
			greatest = max(greatest, n)
			if !known(t, n) {
				d.problem("%s.Known refuses %s", t, c.name)
			}
		}
	}
	// The next value is one more or, where values are sets, the next bit.
	if isEnum(t) && known(t, greatest+1) && known(t, greatest<<1) {
		d.problem("%s.Known accepts a value that has no constant", t)
	}
}

func known(t reflect.Type, n uint64) bool {
	return reflect.ValueOf(n).Convert(t).Interface().(codec.Enum).Known()
}

type constant struct{ name, expression string }

var constantsByPackage = map[string]map[string][]constant{}

// constantsOf reads the constants of a named type from its package's source.
func constantsOf(t reflect.Type) []constant {
	folder, ours := strings.CutPrefix(t.PkgPath(), "github.com/freshet-db/freshet/")
	if !ours {
		return nil
	}
	if constantsByPackage[folder] == nil {
		constantsByPackage[folder] = readConstants(filepath.Join("../../..", folder))
	}
	return constantsByPackage[folder][t.Name()]
}

func readConstants(folder string) map[string][]constant {
	byType := map[string][]constant{}
	paths, _ := filepath.Glob(filepath.Join(folder, "*.go")) // the pattern is well formed
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			panic(err)
		}
		for _, declaration := range file.Decls {
			if block, ok := declaration.(*ast.GenDecl); ok && block.Tok == token.CONST {
				addBlock(byType, block)
			}
		}
	}
	return byType
}

func addBlock(byType map[string][]constant, block *ast.GenDecl) {
	typeName := ""
	for _, spec := range block.Specs {
		spec := spec.(*ast.ValueSpec)
		expression := "iota" // a constant with no value repeats the type above it
		if len(spec.Values) > 0 {
			typeName, expression = "", types.ExprString(spec.Values[0])
		}
		if spec.Type != nil {
			typeName = types.ExprString(spec.Type)
		}
		byType[typeName] = append(byType[typeName], constant{spec.Names[0].Name, expression})
	}
}
