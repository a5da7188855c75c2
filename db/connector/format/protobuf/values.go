package protobuf

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/freshet-db/freshet/db/connector/format/jsonl"
	"github.com/freshet-db/freshet/db/types"
)

const (
	timestampName  = "google.protobuf.Timestamp"
	maxStructDepth = 6
)

var scalarTypes = map[protoreflect.Kind]types.Type{
	protoreflect.BoolKind:     types.Bool,
	protoreflect.FloatKind:    types.Float32,
	protoreflect.DoubleKind:   types.Float64,
	protoreflect.Int32Kind:    types.Int32,
	protoreflect.Sint32Kind:   types.Int32,
	protoreflect.Sfixed32Kind: types.Int32,
	protoreflect.Int64Kind:    types.Int64,
	protoreflect.Sint64Kind:   types.Int64,
	protoreflect.Sfixed64Kind: types.Int64,
	protoreflect.Uint32Kind:   types.Int64,
	protoreflect.Fixed32Kind:  types.Int64,
	protoreflect.Uint64Kind:   types.Numeric,
	protoreflect.Fixed64Kind:  types.Numeric,
	protoreflect.StringKind:   types.Varchar,
	protoreflect.EnumKind:     types.Varchar,
	protoreflect.BytesKind:    types.Bytea,
}

func fieldsOf(m protoreflect.MessageDescriptor, within []protoreflect.FullName) (fields []types.Field) {
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		t := typeOf(field, append(within, m.FullName()))
		if field.IsList() {
			t = types.ArrayOf(t)
		}
		fields = append(fields, types.Field{Name: string(field.Name()), Type: t})
	}
	return fields
}

// typeOf returns the SQL type for a field that lies within some messages. It is jsonb for maps, and
// for messages that contain themselves.
func typeOf(field protoreflect.FieldDescriptor, within []protoreflect.FullName) types.Type {
	switch m := field.Message(); {
	case m == nil:
		return scalarTypes[field.Kind()]
	case isTimestamp(m):
		return types.Timestamptz
	case field.IsMap() || m.Fields().Len() == 0 || len(within) >= maxStructDepth || slices.Contains(within, m.FullName()):
		return types.Jsonb
	default:
		return types.StructOf(fieldsOf(m, within)...)
	}
}

func isTimestamp(m protoreflect.MessageDescriptor) bool {
	fields := m.Fields()
	return m.FullName() == timestampName && fields.Len() == 2 && !fields.Get(0).IsList() && !fields.Get(1).IsList() &&
		fields.Get(0).Kind() == protoreflect.Int64Kind && fields.Get(1).Kind() == protoreflect.Int32Kind
}

func appendFields(dst []byte, m protoreflect.Message) []byte {
	dst = append(dst, '{')
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		dst = jsonl.AppendKey(dst, string(field.Name()))
		switch {
		case field.IsMap():
			dst = appendMap(dst, field.MapValue(), m.Get(field).Map())
		case field.IsList():
			dst = append(dst, '[')
			list := m.Get(field).List()
			for j := range list.Len() {
				dst = appendValue(jsonl.Separate(dst), field, list.Get(j))
			}
			dst = append(dst, ']')
		case field.HasPresence() && !m.Has(field) && !field.HasDefault():
			dst = append(dst, "null"...)
		default:
			dst = appendValue(dst, field, m.Get(field))
		}
	}
	return append(dst, '}')
}

func appendMap(dst []byte, values protoreflect.FieldDescriptor, m protoreflect.Map) []byte {
	var keys []protoreflect.MapKey
	m.Range(func(key protoreflect.MapKey, _ protoreflect.Value) bool {
		keys = append(keys, key)
		return true
	})
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
	dst = append(dst, '{')
	for _, key := range keys {
		dst = appendValue(jsonl.AppendKey(dst, key.String()), values, m.Get(key))
	}
	return append(dst, '}')
}

func appendValue(dst []byte, field protoreflect.FieldDescriptor, v protoreflect.Value) []byte {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		m := v.Message()
		fields := field.Message().Fields()
		if isTimestamp(field.Message()) {
			return time.Unix(m.Get(fields.Get(0)).Int(), m.Get(fields.Get(1)).Int()).UTC().AppendFormat(dst, `"2006-01-02T15:04:05.999999Z"`)
		}
		return appendFields(dst, m)
	case protoreflect.EnumKind:
		if known := field.Enum().Values().ByNumber(v.Enum()); known != nil {
			return jsonl.AppendString(dst, []byte(known.Name()))
		}
		return strconv.AppendInt(dst, int64(v.Enum()), 10)
	case protoreflect.StringKind:
		return jsonl.AppendString(dst, []byte(v.String()))
	case protoreflect.BytesKind:
		return jsonl.AppendBytes(dst, v.Bytes(), false)
	case protoreflect.FloatKind:
		return jsonl.AppendFloat(dst, v.Float(), 32)
	case protoreflect.DoubleKind:
		return jsonl.AppendFloat(dst, v.Float(), 64)
	}
	return fmt.Append(dst, v.Interface()) // a boolean or an integer
}
