package datagen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/format/jsonl"
	"github.com/freshet-db/freshet/db/connector/option"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// maxItems bounds the characters or elements that one column has in a row.
	maxItems = 1 << 16
)

// A generator appends a value of row n as JSON. A random value follows from draw, which is n
// itself except within an array, where each element has its own.
type generator func(dst []byte, n int64, draw uint64) []byte

func isNumber(t types.Type) bool { return t.Kind >= types.KindInt16 && t.Kind <= types.KindNumeric }

func isInstant(t types.Type) bool {
	return t.Kind == types.KindTimestamp || t.Kind == types.KindTimestamptz || t.Kind == types.KindDate
}

// appendOptions adds the options of a value of some type, such as fields.price.max for the path fields.price.
func appendOptions(table option.Table, path string, t types.Type) option.Table {
	if t.Kind == types.KindStruct {
		for _, field := range t.Fields {
			table = appendOptions(table, path+"."+field.Name, field.Type)
		}
		return table
	}
	kinds := []string{"random"}
	switch {
	case isNumber(t):
		kinds = append(kinds, "sequence")
		table = append(table, option.Table{
			{Name: path + ".start", Default: "0"},
			{Name: path + ".end", Default: "32767"},
			{Name: path + ".min", Default: "0"},
			{Name: path + ".max", Default: "32767"},
		}...)
	case isInstant(t):
		table = append(table, option.Table{
			{Name: path + ".max_past", Default: "24h"},
			{Name: path + ".max_past_mode", Choices: []string{"absolute", "relative"}},
			{Name: path + ".basetime"},
		}...)
	case t.Kind == types.KindArray:
		table = appendOptions(table, path+"._", *t.Elem)
		fallthrough
	case t.Kind == types.KindText || t.Kind == types.KindBytea:
		table = append(table, option.Spec{Name: path + ".length", Default: "10"})
	}
	return append(table, option.Spec{Name: path + ".kind", Choices: kinds}, option.Spec{Name: path + ".seed"})
}

// A builder makes the generators of a relation's columns from their options.
type builder struct {
	env      env.Env
	values   *option.Values
	relation *catalog.Relation
	// rows is the length of the shortest sequence so far.
	rows int64
}

// build returns the generator of a value that occurs some number of times in a row.
func (b *builder) build(path string, t types.Type, copies int64) generator {
	switch {
	case t.Kind == types.KindStruct:
		return b.structure(path, t, copies)
	case t.Kind == types.KindArray:
		length := b.values.Int(path+".length", 0, maxItems/copies)
		element := b.build(path+"._", *t.Elem, max(copies*length, 1))
		return func(dst []byte, n int64, draw uint64) []byte {
			dst = append(dst, '[')
			for i := range uint64(length) {
				dst = element(jsonl.Separate(dst), n, draw*uint64(length)+i)
			}
			return append(dst, ']')
		}
	case b.values.Choice(path+".kind") == "sequence":
		start := b.values.Int(path+".start", math.MinInt64, math.MaxInt64)
		if span := b.values.Int(path+".end", start, math.MaxInt64) - start; span >= 0 && span < b.rows {
			b.rows = span + 1
		}
		return func(dst []byte, n int64, _ uint64) []byte { return strconv.AppendInt(dst, start+n, 10) }
	}
	seed := xxh3.HashString(fmt.Sprint(b.relation.CreatedMicros, path))
	if b.values.Has(path + ".seed") {
		seed = xxh3.HashString(b.values.Text(path + ".seed"))
	}
	source := rand.NewPCG(0, 0)
	random := rand.New(source)
	value := b.scalar(path, t, copies)
	return func(dst []byte, _ int64, draw uint64) []byte {
		source.Seed(seed, draw*0x9e3779b97f4a7c15) // the factor spreads neighbouring draws over all the bits
		return value(dst, random)
	}
}

func (b *builder) structure(path string, t types.Type, copies int64) generator {
	fields := make([]generator, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = b.build(path+"."+field.Name, field.Type, copies)
	}
	return func(dst []byte, n int64, draw uint64) []byte {
		dst = append(dst, '{')
		for i, field := range fields {
			dst = field(jsonl.AppendKey(dst, t.Fields[i].Name), n, draw)
		}
		return append(dst, '}')
	}
}

type randomValue func(dst []byte, r *rand.Rand) []byte

func (b *builder) scalar(path string, t types.Type, copies int64) randomValue {
	v := b.values
	switch {
	case t.Kind >= types.KindInt16 && t.Kind <= types.KindInt64:
		least := v.Int(path+".min", -1<<62, 1<<62)
		count := uint64(v.Int(path+".max", least, math.MaxInt64)-least) + 1
		return func(dst []byte, r *rand.Rand) []byte {
			return strconv.AppendInt(dst, least+int64(r.Uint64N(count)), 10)
		}
	case isNumber(t):
		least, most := b.float(path+".min"), b.float(path+".max")
		return func(dst []byte, r *rand.Rand) []byte {
			return jsonl.AppendFloat(dst, least+r.Float64()*(most-least), 64)
		}
	case isInstant(t):
		return b.instant(path)
	case t.Kind == types.KindBool:
		return func(dst []byte, r *rand.Rand) []byte { return strconv.AppendBool(dst, r.IntN(2) == 0) }
	case t.Kind == types.KindText || t.Kind == types.KindBytea:
		length := v.Int(path+".length", 0, max(maxItems/copies, 10))
		return func(dst []byte, r *rand.Rand) []byte {
			dst = append(dst, '"')
			for range length {
				dst = append(dst, alphabet[r.IntN(len(alphabet))])
			}
			return append(dst, '"')
		}
	}
	b.values.Fail(sqlerr.Unsupported("generating values of type %s", t))
	return nil
}

func (b *builder) float(name string) float64 {
	value, err := strconv.ParseFloat(b.values.Text(name), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		b.values.Refuse(name, "a number")
	}
	return value
}

func (b *builder) instant(path string) randomValue {
	v := b.values
	past := v.Duration(path+".max_past", time.Second, 0, 200*365*24*time.Hour).Microseconds()
	base := b.relation.CreatedMicros
	relative := v.Choice(path+".max_past_mode") == "relative"
	if v.Has(path + ".basetime") {
		given, err := time.Parse(time.RFC3339, v.Text(path+".basetime"))
		base = given.UnixMicro()
		relative = false
		if err != nil {
			v.Refuse(path+".basetime", "a time such as 2024-03-09T13:05:09Z")
		}
	}
	return func(dst []byte, r *rand.Rand) []byte {
		if relative {
			base = b.env.Now().UnixMicro()
		}
		return jsonl.AppendInstant(dst, base-r.Int64N(past+1), time.Microsecond)
	}
}
