// Package avro converts Avro messages to JSON. Each is read with the schema that it was written with,
// so columns follow fields by name as the schema evolves.
package avro

import (
	"errors"
	"slices"

	"github.com/hamba/avro/v2"

	"github.com/freshet-db/freshet/db/connector/format/schemas"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Transcoder converts the messages of one topic. It belongs to one task.
type Transcoder struct {
	registry *schemas.Registry
	debezium bool
	known    map[uint32]*avro.RecordSchema
}

// New returns a transcoder. For Debezium it writes bytes in base64, as that format's decoder expects.
func New(registry *schemas.Registry, debezium bool) *Transcoder {
	return &Transcoder{registry: registry, debezium: debezium, known: map[uint32]*avro.RecordSchema{}}
}

// parse takes the results of a call to the registry, and returns the last of those schemas.
func parse(texts []schemas.Schema, err error) (*avro.RecordSchema, error) {
	if err != nil {
		return nil, err
	}
	var schema avro.Schema
	named := &avro.SchemaCache{}
	for _, text := range texts {
		schema, err = avro.ParseWithCache(text.Text, "", named)
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "the registry's schema is not valid Avro: %.200v", err)
		}
	}
	record, ok := resolved(schema).(*avro.RecordSchema)
	if !ok {
		return nil, sqlerr.Unsupported("an Avro schema that is not a record")
	}
	return record, nil
}

func resolved(s avro.Schema) avro.Schema {
	if reference, ok := s.(*avro.RefSchema); ok {
		return reference.Schema()
	}
	return s
}

// AppendJSON adds a message as an object.
func (t *Transcoder) AppendJSON(dst, message []byte) ([]byte, error) {
	id, body, err := schemas.Unwrap(message)
	if err != nil {
		return dst, err
	}
	schema := t.known[id]
	if schema == nil {
		schema, err = parse(t.registry.ByID(id))
		if err != nil {
			return dst, err
		}
		t.known[id] = schema
	}
	r := reader{rest: body, json: dst, debezium: t.debezium}
	r.value(schema, 0)
	if r.err == nil && len(r.rest) > 0 {
		r.err = errors.New("invalid Avro: the message goes on after its record")
	}
	return r.json, r.err
}

// Fields returns the columns of the newest schema.
func (t *Transcoder) Fields() ([]types.Field, error) {
	schema, err := parse(t.registry.Latest())
	if err != nil {
		return nil, err
	}
	return typeOf(schema, nil).Fields, nil
}

var (
	plainTypes = map[avro.Type]types.Type{
		avro.Boolean: types.Bool,
		avro.Int:     types.Int32,
		avro.Long:    types.Int64,
		avro.Float:   types.Float32,
		avro.Double:  types.Float64,
		avro.String:  types.Varchar,
		avro.Enum:    types.Varchar,
		avro.Bytes:   types.Bytea,
		avro.Fixed:   types.Bytea,
	}
	logicalTypes = map[avro.LogicalType]types.Type{
		avro.Decimal:              types.Numeric,
		avro.Date:                 types.Date,
		avro.TimeMillis:           types.Time,
		avro.TimeMicros:           types.Time,
		avro.Duration:             types.Interval,
		avro.TimestampMillis:      types.Timestamptz,
		avro.TimestampMicros:      types.Timestamptz,
		avro.LocalTimestampMillis: types.Timestamp,
		avro.LocalTimestampMicros: types.Timestamp,
	}
	// debeziumTypes are named in a property of Kafka Connect's, and not as logical types.
	debeziumTypes = map[string]avro.LogicalType{
		"io.debezium.time.Date":           avro.Date,
		"io.debezium.time.Time":           avro.TimeMillis,
		"io.debezium.time.MicroTime":      avro.TimeMicros,
		"io.debezium.time.Timestamp":      avro.LocalTimestampMillis,
		"io.debezium.time.MicroTimestamp": avro.LocalTimestampMicros,
	}
)

// maxStructDepth bounds the size of a type whose records are each used several times.
const maxStructDepth = 6

// typeOf returns the SQL type for a schema that lies within some records. It is jsonb where SQL has
// no match: for maps, unions, and records that contain themselves.
func typeOf(s avro.Schema, within []string) types.Type {
	s = resolved(s)
	if t, ok := logicalTypes[logicalOf(s)]; ok {
		return t
	}
	if t, ok := plainTypes[s.Type()]; ok {
		return t
	}
	switch s := s.(type) {
	case *avro.ArraySchema:
		return types.ArrayOf(typeOf(s.Items(), within))
	case *avro.UnionSchema:
		members := slices.DeleteFunc(slices.Clone(s.Types()), func(m avro.Schema) bool { return m.Type() == avro.Null })
		if len(members) == 1 {
			return typeOf(members[0], within)
		}
	case *avro.RecordSchema:
		if len(s.Fields()) > 0 && len(within) < maxStructDepth && !slices.Contains(within, s.FullName()) {
			var fields []types.Field
			for _, field := range s.Fields() {
				fields = append(fields, types.Field{Name: field.Name(), Type: typeOf(field.Type(), append(within, s.FullName()))})
			}
			return types.StructOf(fields...)
		}
	}
	return types.Jsonb
}

func logicalOf(s avro.Schema) avro.LogicalType {
	if annotated, ok := s.(avro.LogicalTypeSchema); ok && annotated.Logical() != nil {
		return annotated.Logical().Type()
	}
	if plain, ok := s.(*avro.PrimitiveSchema); ok && (s.Type() == avro.Int || s.Type() == avro.Long) {
		name, _ := plain.Prop("connect.name").(string)
		return debeziumTypes[name]
	}
	return ""
}
