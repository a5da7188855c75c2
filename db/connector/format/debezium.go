package format

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format/jsonl"
	"github.com/freshet-db/freshet/db/types"
)

// unavailable is what Debezium sends for a large PostgreSQL value that an update left alone.
var unavailable = []byte(`"__debezium_unavailable_value"`)

var (
	errNoRow       = errors.New("the change has no row with the table's primary key")
	errUnavailable = errors.New("the change leaves out an unchanged value; give the upstream table REPLICA IDENTITY FULL")
)

// envelope is a Debezium message. If it has a Schema, the change is another envelope in its Payload.
type envelope struct {
	Schema  jsontext.Value `json:"schema"`
	Payload jsontext.Value `json:"payload"`
	Before  jsontext.Value `json:"before"`
	After   jsontext.Value `json:"after"`
	Op      string         `json:"op"`
}

func readEnvelope(object []byte) (e envelope, err error) {
	if err := json.Unmarshal(object, &e, jsontext.AllowInvalidUTF8(true)); err != nil {
		return e, fmt.Errorf("the message is not a Debezium change: %w", err)
	}
	return e, nil
}

// addChange adds the rows of a Debezium message. An update inserts its new row, which overwrites the
// old one. Only if the key has changed does it also delete the old.
func (d *Decoder) addChange(m *connector.Message) error {
	if len(m.Value) == 0 {
		return d.addTombstone(m)
	}
	object, err := d.asJSON(m.Value)
	if err != nil {
		return err
	}
	change, err := readEnvelope(object)
	if err == nil && change.Op == "" && change.Payload != nil {
		if change.Payload.Kind() == 'n' {
			return d.addTombstone(m)
		}
		change, err = d.unwrap(change)
	}
	if err != nil {
		return err
	}
	oldKey, newKey := d.keyOf(change.Before), d.keyOf(change.After)
	switch op := change.Op; {
	case op != "c" && op != "r" && op != "u" && op != "d":
		return fmt.Errorf(`the change's "op" is %q, and not c, r, u or d`, op[:min(len(op), 20)])
	case op == "d" && oldKey == nil, op != "d" && newKey == nil:
		return errNoRow
	case op == "d":
		return d.addRow(types.Delete, m, oldKey)
	case bytes.Contains(change.After, unavailable):
		return errUnavailable
	}
	if err := d.addRow(types.Insert, m, change.After); err != nil || oldKey == nil || bytes.Equal(oldKey, newKey) {
		return err
	}
	return d.addRow(types.Delete, m, oldKey)
}

// unwrap returns the change inside a message that has a schema, with its values converted by that schema.
func (d *Decoder) unwrap(wrapping envelope) (envelope, error) {
	schema, err := d.valueSchema.parse(wrapping.Schema)
	if err != nil {
		return envelope{}, err
	}
	change, err := readEnvelope(wrapping.Payload)
	columns := d.format.fields()
	change.Before = schema.member("before").convertFields(columns, change.Before)
	change.After = schema.member("after").convertFields(columns, change.After)
	return change, err
}

// addTombstone deletes by the message's key. It does nothing if that key is of no use, since Debezium
// sends a tombstone only after a delete that has the row.
func (d *Decoder) addTombstone(m *connector.Message) error {
	if d.format.ignoreKey || m.Key == nil {
		return nil
	}
	object, err := d.asJSON(m.Key)
	if connector.IsOutage(err) {
		return err
	}
	if wrapped, err := readEnvelope(object); err == nil && wrapped.Schema != nil && wrapped.Payload != nil {
		schema, err := d.keySchema.parse(wrapped.Schema)
		if err != nil {
			return err
		}
		object = schema.convertFields(d.format.fields(), wrapped.Payload)
	}
	if key := d.keyOf(object); err == nil && key != nil {
		return d.addRow(types.Delete, m, key)
	}
	return nil
}

// keyOf returns an object with only the fields that make up a row's primary key, or nil if one is missing.
func (d *Decoder) keyOf(row []byte) []byte {
	var fields map[string]jsontext.Value
	if json.Unmarshal(row, &fields, jsontext.AllowInvalidUTF8(true)) != nil || fields == nil {
		return nil
	}
	r := d.format.relation
	names := slices.Sorted(maps.Keys(fields))
	key := []byte("{")
	for _, part := range r.Layout.Key {
		column := r.Columns[part.Column]
		if r.IsIncluded(part.Column) {
			continue
		}
		i := slices.Index(names, column.Name)
		if i < 0 {
			i = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, column.Name) })
		}
		if i < 0 || fields[names[i]].Kind() == 'n' {
			return nil
		}
		key = append(jsonl.AppendKey(key, column.Name), fields[names[i]]...)
	}
	return append(key, '}')
}
