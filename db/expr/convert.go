package expr

// The kernels of casts through text, between arrays and structs, and to a type modifier.

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/types"
)

// maxNameBytes is the length of the type name.
const maxNameBytes = 63

func writeText(c *call) {
	t, arg := c.argType(0), c.args[0]
	eachRow(c, func(row int) ([]byte, error) { return appendAsText(c, c.buffer(), t, arg.datum(row)), nil })
}

// appendAsText appends a value as a cast to text gives it, which spells booleans out.
func appendAsText(c *call, dst []byte, t types.Type, d types.Datum) []byte {
	if t.Kind == types.KindBool {
		return strconv.AppendBool(dst, d.Int != 0)
	}
	return types.AppendText(dst, t, d, c.ctx.Zone)
}

func readText(c *call, text []byte) (types.Datum, error) {
	t := c.expr.Type
	t.Modifier = 0 // a later node applies it
	if !limitsText(t) {
		return types.ParseText(t, text, c.ctx.Zone)
	}
	plain := withoutAnyModifier(t)
	d, err := types.ParseText(plain, text, c.ctx.Zone)
	if err == nil {
		d.Bytes, err = castMembers(c, plain, d.Bytes)
	}
	return d, err
}

// textConversion converts between the string types, which differ in padding and in length.
func textConversion(from, to types.Type) conversion {
	c := conversion{traits: total}
	switch {
	case from.Alias == to.Alias:
	case to.Alias == types.Name.Alias:
		c.kernel = pure1(func(s string) string { return clipBytes(s, maxNameBytes) })
	case to.Alias == types.Char.Alias:
		c.kernel = pure1(func(s string) string { return clipBytes(s, 1) })
	case from.Alias == types.Bpchar.Alias:
		c.kernel = pure1(func(s string) string { return strings.TrimRight(s, " ") })
	}
	return c
}

// clipBytes cuts text to at most n bytes, between characters.
func clipBytes(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

func castNested(c *call, encoded []byte) ([]byte, error) {
	return castMembers(c, c.argType(0), encoded)
}

// memberCasts holds the cast of an array's elements, or of each field of a struct.
type memberCasts []*Program

// castMembers converts an array or struct to the type of the call.
func castMembers(c *call, from types.Type, encoded []byte) ([]byte, error) {
	to := c.expr.Type
	sources, targets := memberTypes(from), memberTypes(to)
	programs := stateOf[memberCasts](c)
	for i := len(*programs); i < len(sources); i++ {
		p, err := Compile(&Expr{Op: OpCast, Type: targets[i], Name: c.expr.Name, Args: []*Expr{Column(0, sources[i])}})
		if err != nil {
			return nil, err
		}
		*programs = append(*programs, p)
	}
	columns := types.NewChunk(sources, 1).Columns
	for i, member := range types.Members(from, encoded) {
		columns[min(i, len(columns)-1)].Append(member)
	}
	var converted []types.Datum
	for i, column := range columns {
		v, err := (*programs)[i].evalAll(c.ctx, &types.Chunk{Rows: column.Len(), Columns: []*types.Vector{column}})
		if err != nil {
			return nil, err
		}
		converted = append(converted, tabulate(v.Len(), v.Datum)...)
	}
	return types.AppendMembers(c.buffer(), to, converted), nil
}

// memberTypes returns the element type of an array, or the field types of a struct.
func memberTypes(t types.Type) []types.Type {
	if t.Kind == types.KindArray {
		return []types.Type{*t.Elem}
	}
	return fieldTypes(t)
}

// needsModifier reports whether a value of one scalar type may break the modifier of another.
func needsModifier(from, to types.Type) bool {
	return to.Modifier != 0 && to.Kind != types.KindArray && !sameType(from, to)
}

func applyModifier(c *call, d types.Datum) (types.Datum, error) {
	return types.ApplyModifier(c.expr.Type, d, c.expr.Name != assignName)
}
