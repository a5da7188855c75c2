package expr

// The kernels of casts through text, between arrays and structs, and to a type modifier.

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/textsize"
)

// maxNameBytes is the length of the type name.
const maxNameBytes = 63

// WriteText is the kernel that writes a value of any type as text.
func WriteText(c *CallSite) {
	t := c.ArgType(0)
	arg := c.Args[0]
	EachRow(c, func(row int) ([]byte, error) { return AppendAsText(c, c.Buffer(), t, arg.DatumAt(row)), nil })
}

// AppendAsText appends a value as a cast to text gives it. That is its text form, but with "true" for "t".
func AppendAsText(c *CallSite, dst []byte, t types.Type, d types.Datum) []byte {
	if t.Kind == types.KindBool {
		return strconv.AppendBool(dst, d.Int != 0)
	}
	c.Scratch(2 * (len(dst) + textsize.Of(textsize.Plain, t, d)))
	return types.AppendText(dst, t, d, c.Context.Zone)
}

func readText(c *CallSite, text []byte) (types.Datum, error) {
	t := c.Expr.Type
	t.Modifier = 0 // a later node applies it
	if !limitsText(t) {
		return types.ParseText(t, text, c.Context.Zone)
	}
	plain := t.WithoutAnyModifier()
	d, err := types.ParseText(plain, text, c.Context.Zone)
	if err == nil {
		d.Bytes, err = castMembers(c, plain, d.Bytes)
	}
	return d, err
}

// textConversion converts between the string types, which differ in padding and in length.
func textConversion(from, to types.Type) conversion {
	c := conversion{traits: NeverFails}
	switch {
	case from.Alias == to.Alias:
	case to.Alias == types.Name.Alias:
		c.kernel = Pure1(func(s string) string { return clipBytes(s, maxNameBytes) })
	case to.Alias == types.Char.Alias:
		c.kernel = Pure1(types.OneByteText)
	case from.Alias == types.Bpchar.Alias:
		c.kernel = Pure1(func(s string) string { return strings.TrimRight(s, " ") })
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

// castNested is the cast from one array or struct type to another.
func castNested(c *CallSite, encoded []byte) ([]byte, error) {
	return castMembers(c, c.ArgType(0), encoded)
}

// memberCasts holds the cast of an array's elements, or of each field of a struct.
type memberCasts []*Program

// castMembers converts an array or struct to the type of the call.
func castMembers(c *CallSite, from types.Type, encoded []byte) ([]byte, error) {
	to := c.Expr.Type
	sources, targets := memberTypes(from), memberTypes(to)
	programs := stateOf[memberCasts](c)
	for i := len(*programs); i < len(sources); i++ {
		p, err := Compile(&Expr{Op: OpCast, Type: targets[i], Name: c.Expr.Name, Args: []*Expr{Column(0, sources[i])}})
		if err != nil {
			return nil, err
		}
		*programs = append(*programs, p)
	}
	columns := types.NewChunk(sources, 1).Columns
	for i, member := range types.Members(from, encoded) {
		columns[min(i, len(columns)-1)].Append(member)
	}
	converted := make([]types.Datum, 0, types.MemberCount(encoded))
	for i, column := range columns {
		v, err := (*programs)[i].EvalAll(c.Context, &types.Chunk{Rows: column.Len(), Columns: []*types.Vector{column}})
		if err != nil {
			return nil, err
		}
		for row := range v.Len() {
			converted = append(converted, v.Datum(row))
		}
	}
	return types.AppendMembersLike(c.Buffer(), to, converted, encoded), nil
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
	return to.Modifier != 0 && to.Kind != types.KindArray && !from.Equal(to)
}

func applyModifier(c *CallSite, d types.Datum) (types.Datum, error) {
	return types.ApplyModifier(c.Expr.Type, d, c.Expr.Name != assignName)
}

// toObjectID reads a negative integer as unsigned, as PostgreSQL does.
func toObjectID(c *CallSite, v int64) (int64, error) {
	if c.ArgType(0).Kind == types.KindInt64 && (v < 0 || v > math.MaxUint32) {
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, "OID out of range")
	}
	return int64(uint32(v)), nil
}
