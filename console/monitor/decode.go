package monitor

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// timeLayout is how a session in UTC writes a timestamptz.
const timeLayout = "2006-01-02 15:04:05.999999-07"

// Rows is the answer to a query, in PostgreSQL's text format. NULL is nil.
type Rows struct {
	Columns []string
	Values  [][][]byte
}

// into returns a function that fills a slice from rows. Each field's sql tag names its column.
func into[T any](all *[]T) func(Rows) error {
	return func(rows Rows) error {
		*all = make([]T, len(rows.Values))
		for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
			name, tagged := field.Tag.Lookup("sql")
			if !tagged || len(rows.Values) == 0 {
				continue
			}
			column := slices.Index(rows.Columns, name)
			if column < 0 {
				return fmt.Errorf("it has no column %q: the server is of another version", name)
			}
			for i, values := range rows.Values {
				if err := decode(reflect.ValueOf(&(*all)[i]).Elem().FieldByIndex(field.Index), values[column]); err != nil {
					return fmt.Errorf("column %q: %w", name, err)
				}
			}
		}
		return nil
	}
}

func decode(field reflect.Value, text []byte) (err error) {
	if text == nil {
		if field.CanFloat() {
			field.SetFloat(math.NaN())
		}
		return nil
	}
	switch to := field.Addr().Interface().(type) {
	case *string:
		*to = string(text)
	case *bool:
		*to, err = strconv.ParseBool(string(text))
	case *int:
		*to, err = strconv.Atoi(string(text))
	case *float64:
		*to, err = strconv.ParseFloat(string(text), 64)
	case *time.Time:
		*to, err = time.Parse(timeLayout, string(text))
	case *[]byte:
		*to, err = hex.AppendDecode(nil, bytes.TrimPrefix(text, []byte(`\x`)))
	default:
		panic("monitor: cannot decode a " + field.Type().String())
	}
	return err
}
