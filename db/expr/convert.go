package expr

// The kernels of casts through text, between arrays and structs, and to a type modifier.

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-db/freshet/db/sqlerr"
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
	if !hasModifier(t) {
		return types.ParseText(t, text, c.ctx.Zone)
	}
	plain := withoutAnyModifier(t)
	d, err := types.ParseText(plain, text, c.ctx.Zone)
	if err != nil || t.Kind != types.KindArray && t.Kind != types.KindStruct {
		return d, err
	}
	d.Bytes, err = castMembers(c, plain, d.Bytes)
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

func modifierKernel(t types.Type) kernel {
	switch t.Kind {
	case types.KindText:
		return fn1(fitText)
	case types.KindNumeric:
		precision, scale, _ := t.PrecisionAndScale()
		return fn1(func(_ *call, d types.Decimal) (types.Decimal, error) { return d.Fit(precision, scale) })
	case types.KindInterval:
		name, digits := t.String(), t.TimePrecision()
		return pure1(func(s types.Span) types.Span { return fitSpan(s, name, digits) })
	case types.KindTime:
		return pure1(func(micros int64) int64 { return roundMicros(micros, 0, t.TimePrecision()) })
	default:
		return pure1(func(micros int64) int64 { return roundMicros(micros, microsAtYear2000, t.TimePrecision()) })
	}
}

// fitText cuts text to the declared length, and pads a bpchar to it.
func fitText(c *call, text []byte) ([]byte, error) {
	t := c.expr.Type
	length, _ := t.Length()
	end := byteOffset(asString(text), int64(length))
	if c.expr.Name == assignName && len(bytes.TrimLeft(text[end:], " ")) > 0 {
		return nil, sqlerr.New(sqlerr.StringDataRightTruncation, "value too long for type %s", t)
	}
	if t.Alias != types.Bpchar.Alias {
		return text[:end], nil
	}
	padded := append(c.buffer(), text[:end]...)
	for range length - utf8.RuneCount(text[:end]) {
		padded = append(padded, ' ')
	}
	return padded, nil
}

// byteOffset returns the offset of a character, counted from 0, or the length of a shorter text.
func byteOffset(s string, characters int64) int {
	if characters >= int64(len(s)) {
		return len(s)
	}
	for offset := range s {
		if characters <= 0 {
			return offset
		}
		characters--
	}
	return len(s)
}

// microsAtYear2000 is PostgreSQL's origin of timestamps, away from which it rounds halves.
const microsAtYear2000 = 946684800_000000

// roundMicros rounds to some digits of a second. The extremes stand for infinities and stay.
func roundMicros(micros, origin int64, digits int) int64 {
	unit := int64(math.Pow10(6 - digits))
	if micros > math.MaxInt64-unit || micros < math.MinInt64+unit+origin {
		return micros
	}
	half := unit / 2
	if micros < origin {
		half = -half
	}
	return (micros-origin+half)/unit*unit + origin
}

// fitSpan drops what lies below the last field in the name of an interval type.
func fitSpan(s types.Span, name string, digits int) types.Span {
	switch {
	case strings.HasSuffix(name, "year"):
		return types.Span{Months: s.Months / 12 * 12}
	case strings.HasSuffix(name, "month"):
		return types.Span{Months: s.Months}
	case strings.HasSuffix(name, "day"):
		s.Micros = 0
	case strings.HasSuffix(name, "hour"):
		s.Micros -= s.Micros % 3600_000000
	case strings.HasSuffix(name, "minute"):
		s.Micros -= s.Micros % 60_000000
	default:
		s.Micros = roundMicros(s.Micros, 0, digits)
	}
	return s
}
