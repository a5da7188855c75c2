package format

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/db/connector/format/jsonl"
	"github.com/freshet-db/freshet/db/types"
)

const (
	fixedDecimal    = "org.apache.kafka.connect.data.Decimal"
	variableDecimal = "io.debezium.data.VariableScaleDecimal"
	microDuration   = "io.debezium.time.MicroDuration"
	maxDecimalBytes = 64 << 10
)

var (
	instantUnits = map[string]time.Duration{
		"org.apache.kafka.connect.data.Timestamp": time.Millisecond,
		"io.debezium.time.Timestamp":              time.Millisecond,
		"io.debezium.time.MicroTimestamp":         time.Microsecond,
		"io.debezium.time.NanoTimestamp":          time.Nanosecond,
	}
	timeUnits = map[string]time.Duration{
		"org.apache.kafka.connect.data.Time": time.Millisecond,
		"io.debezium.time.Time":              time.Millisecond,
		"io.debezium.time.NanoTime":          time.Nanosecond,
	}
)

// connectSchema is what Kafka Connect sends beside a payload. Only it tells the unit of a time,
// and that a string is a decimal's digits in base64.
type connectSchema struct {
	Field      string          `json:"field"`
	Name       string          `json:"name"`
	Fields     []connectSchema `json:"fields"`
	Items      *connectSchema  `json:"items"`
	Parameters struct {
		Scale int16 `json:"scale,string"`
	} `json:"parameters"`
}

// schemaCache keeps the last schema, which nearly every message repeats.
type schemaCache struct {
	text   []byte
	parsed connectSchema
}

func (c *schemaCache) parse(text jsontext.Value) (*connectSchema, error) {
	if !bytes.Equal(text, c.text) {
		var parsed connectSchema
		if err := json.Unmarshal(text, &parsed); err != nil && text != nil {
			return nil, fmt.Errorf("the message's schema is not Kafka Connect's: %w", err)
		}
		c.text = bytes.Clone(text)
		c.parsed = parsed
	}
	return &c.parsed, nil
}

// member returns the schema of a struct's field, or nil.
func (s *connectSchema) member(name string) *connectSchema {
	if i := slices.IndexFunc(s.Fields, func(f connectSchema) bool { return f.Field == name }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}

// convert rewrites a value so that a column of some type can read it without the schema. For example,
// the decimal "BNI=" with scale 2 becomes 1234e-2. If the schema is nil or does not fit, the value stays.
func (s *connectSchema) convert(t types.Type, value jsontext.Value) jsontext.Value {
	switch kind := value.Kind(); {
	case s == nil || kind == 'n':
	case s.Name == fixedDecimal && kind == '"' && t.Kind != types.KindBytea, s.Name == variableDecimal && t.Kind != types.KindStruct:
		return s.convertDecimal(value)
	case kind == '0':
		return s.convertTime(t.Kind, value)
	case kind == '{' && t.Kind == types.KindStruct:
		return s.convertFields(t.Fields, value)
	case kind == '[' && t.Kind == types.KindArray:
		var items []jsontext.Value
		if json.Unmarshal(value, &items, jsontext.AllowInvalidUTF8(true)) == nil {
			array := []byte("[")
			for _, item := range items {
				array = append(jsonl.Separate(array), s.Items.convert(*t.Elem, item)...)
			}
			return append(array, ']')
		}
	}
	return value
}

func (s *connectSchema) convertFields(fields []types.Field, object jsontext.Value) jsontext.Value {
	var members map[string]jsontext.Value
	if s == nil || json.Unmarshal(object, &members, jsontext.AllowInvalidUTF8(true)) != nil || members == nil {
		return object
	}
	converted := []byte("{")
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		i := slices.IndexFunc(fields, func(f types.Field) bool { return f.Name == name })
		if i < 0 {
			i = slices.IndexFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name) })
		}
		if i >= 0 {
			value = s.member(name).convert(fields[i].Type, value)
		}
		converted = append(jsonl.AppendKey(converted, name), value...)
	}
	return append(converted, '}')
}

func (s *connectSchema) convertDecimal(value jsontext.Value) jsontext.Value {
	var decimal struct {
		Scale  int16  `json:"scale"`
		Digits []byte `json:"value"`
	}
	var err error
	if s.Name == fixedDecimal {
		err = json.Unmarshal(value, &decimal.Digits)
	} else {
		err = json.Unmarshal(value, &decimal)
	}
	if err != nil || len(decimal.Digits) == 0 || len(decimal.Digits) > maxDecimalBytes {
		return value
	}
	return jsonl.AppendDecimal(nil, decimal.Digits, int(cmp.Or(decimal.Scale, s.Parameters.Scale)))
}

func (s *connectSchema) convertTime(kind types.Kind, value jsontext.Value) jsontext.Value {
	n, err := strconv.ParseInt(string(value), 10, 64)
	switch {
	case err != nil:
	case instantUnits[s.Name] != 0 && (kind == types.KindTimestamp || kind == types.KindTimestamptz || kind == types.KindDate):
		return jsonl.AppendInstant(nil, n, instantUnits[s.Name])
	case timeUnits[s.Name] != 0 && kind == types.KindTime && 0 <= n && n <= int64(24*time.Hour/timeUnits[s.Name]):
		return strconv.AppendInt(nil, (time.Duration(n) * timeUnits[s.Name]).Microseconds(), 10)
	case s.Name == microDuration && kind == types.KindInterval:
		return fmt.Appendf(nil, `"%d microseconds"`, n)
	}
	return value
}
