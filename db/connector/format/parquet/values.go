package parquet

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/freshet-db/freshet/db/connector/format/jsonl"
)

// unixJulianDay is the Julian day of 1970-01-01, since INT96 timestamps count Julian days.
const unixJulianDay = 2440588

var units = map[string]time.Duration{"MILLIS": time.Millisecond, "MICROS": time.Microsecond, "NANOS": time.Nanosecond}

// A shape is a node of the schema.
//
// Parquet stores only the leaves, each value with two levels. Its definition level counts the optional
// and repeated nodes above it that are present. Its repetition level says which repeated node it is
// a further item of. A shape has the levels that stand for the node itself.
type shape struct {
	name                   string
	optional, repeated     bool
	definition, repetition int
	// Its leaves are those from firstLeaf up to endLeaf.
	firstLeaf, endLeaf int
	children           []*shape
	logical            format.LogicalTypeValue
	text               bool
	// wrapper marks a group that only wraps a list or a map, and is written as its one child.
	wrapper bool
	// entries marks the repeated group of a map's keys and values.
	entries bool
}

// shapeOf returns the shape of a node and all below it. Leaves counts those that have been numbered.
func shapeOf(name string, node parquet.Node, parent shape, leaves *int) *shape {
	s := &shape{name: name, definition: parent.definition, repetition: parent.repetition, firstLeaf: *leaves}
	if name != "" { // the root is always present, once
		s.optional, s.repeated = node.Optional(), node.Repeated()
	}
	if s.optional || s.repeated {
		s.definition++
	}
	if s.repeated {
		s.repetition++
	}
	if logical := node.Type().LogicalType(); logical != nil {
		s.logical = logical.Value
	}
	if node.Leaf() {
		*leaves++
	}
	for _, field := range node.Fields() {
		s.children = append(s.children, shapeOf(field.Name(), field, *s, leaves))
	}
	s.endLeaf = *leaves
	if name != "" && len(s.children) == 1 && s.children[0].repeated {
		s.markCollection(s.children[0])
	}
	return s
}

// markCollection recognises lists and maps by their annotation or, as older writers leave that out, by names.
func (s *shape) markCollection(inner *shape) {
	_, isList := s.logical.(*format.ListType)
	_, isMap := s.logical.(*format.MapType)
	switch {
	case (isMap || inner.name == "key_value" || inner.name == "map") && len(inner.children) == 2:
		s.wrapper, inner.entries = true, true
	case isList || inner.name == "list" || inner.name == "bag" || inner.name == "array":
		s.wrapper = true
		inner.wrapper = inner.wrapper || len(inner.children) == 1 && inner.name != "array" && inner.name != s.name+"_tuple"
	}
}

// absent reports whether a node is null or empty here, and if so passes over its placeholders.
func (f *File) absent(s *shape) bool {
	if f.columns[s.firstLeaf][0].DefinitionLevel() >= s.definition {
		return false
	}
	for leaf := s.firstLeaf; leaf < s.endLeaf; leaf++ {
		f.columns[leaf] = f.columns[leaf][1:]
	}
	return true
}

// appendNode appends a node's value: null, an array or a map of its repeats, or its only value.
func (f *File) appendNode(dst []byte, s *shape) []byte {
	switch {
	case s.optional && f.absent(s):
		return append(dst, "null"...)
	case !s.repeated:
		return f.appendPresent(dst, s)
	}
	brackets := "[]"
	if s.entries {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for more := !f.absent(s); more; {
		dst = f.appendPresent(jsonl.Separate(dst), s)
		rest := f.columns[s.firstLeaf]
		more = len(rest) > 0 && rest[0].RepetitionLevel() >= s.repetition
	}
	return append(dst, brackets[1])
}

// appendPresent appends one occurrence of a node that is known to be there.
func (f *File) appendPresent(dst []byte, s *shape) []byte {
	switch {
	case s.children == nil:
		value := f.columns[s.firstLeaf][0]
		f.columns[s.firstLeaf] = f.columns[s.firstLeaf][1:]
		return s.appendLeaf(dst, value)
	case s.entries:
		key := f.appendNode(nil, s.children[0])
		if key[0] != '"' {
			key = jsonl.AppendString(nil, key)
		}
		return f.appendNode(append(append(dst, key...), ':'), s.children[1])
	case s.wrapper:
		return f.appendNode(dst, s.children[0])
	}
	dst = append(dst, '{')
	for _, child := range s.children {
		dst = f.appendNode(jsonl.AppendKey(dst, child.name), child)
	}
	return append(dst, '}')
}

func (s *shape) appendLeaf(dst []byte, v parquet.Value) []byte {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case parquet.Int32:
		return s.appendInteger(dst, int64(v.Int32()), uint64(v.Uint32()))
	case parquet.Int64:
		return s.appendInteger(dst, v.Int64(), v.Uint64())
	case parquet.Int96:
		parts := v.Int96()
		nanos := int64(parts[1])<<32 | int64(parts[0])
		return jsonl.AppendInstant(dst, (int64(parts[2])-unixJulianDay)*(24*time.Hour).Microseconds()+nanos/1000, time.Microsecond)
	case parquet.Float:
		return jsonl.AppendFloat(dst, float64(v.Float()), 32)
	case parquet.Double:
		return jsonl.AppendFloat(dst, v.Double(), 64)
	case parquet.ByteArray, parquet.FixedLenByteArray:
		return s.appendBytes(dst, v.ByteArray())
	}
	return append(dst, "null"...)
}

func (s *shape) appendInteger(dst []byte, signed int64, unsigned uint64) []byte {
	switch logical := s.logical.(type) {
	case *format.DateType:
		return jsonl.AppendDate(dst, int32(signed))
	case *format.TimestampType:
		return jsonl.AppendInstant(dst, signed, units[logical.Unit.String()])
	case *format.TimeType:
		signed = (time.Duration(signed) * units[logical.Unit.String()]).Microseconds()
	case *format.DecimalType:
		return jsonl.AppendDecimal(dst, binary.BigEndian.AppendUint64(nil, uint64(signed)), int(logical.Scale))
	case *format.IntType:
		if !logical.IsSigned {
			return strconv.AppendUint(dst, unsigned, 10)
		}
	}
	return strconv.AppendInt(dst, signed, 10)
}

func (s *shape) appendBytes(dst, value []byte) []byte {
	switch logical := s.logical.(type) {
	case *format.DecimalType:
		return jsonl.AppendDecimal(dst, value, int(logical.Scale))
	case *format.UUIDType:
		return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, value[:4], value[4:6], value[6:8], value[8:10], value[10:])
	case *format.JsonType:
		if !s.text && jsontext.Value(value).IsValid() {
			return append(dst, value...)
		}
	case *format.StringType, *format.EnumType:
	default:
		if !s.text {
			return jsonl.AppendBytes(dst, value, false)
		}
	}
	return jsonl.AppendString(dst, value)
}
