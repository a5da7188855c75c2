//go:build integration

package main

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

var pgxSamples = []struct {
	sqlType string
	value   any
}{
	{"boolean", true},
	{"smallint", int16(math.MinInt16)},
	{"integer", int32(math.MaxInt32)},
	{"bigint", int64(math.MinInt64)},
	{"real", float32(0.1)},
	{"double precision", math.MaxFloat64},
	{"numeric", pgtype.Numeric{Int: new(big.Int).Lsh(big.NewInt(-3), 130), Exp: -7, Valid: true}},
	{"text", "it's \\ \"é\" 水\n"},
	{"varchar(5)", "héllo"},
	{"char(3)", "abc"},
	{"bytea", []byte{0, '\\', 255}},
	{"date", time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC)},
	{"time", pgtype.Time{Microseconds: 86_399_999_999, Valid: true}},
	{"timestamp", time.Date(2024, 2, 29, 1, 2, 3, 456_789_000, time.UTC)},
	{"timestamptz", time.Unix(1_700_000_000, 1000)},
	{"interval", pgtype.Interval{Months: 14, Days: -3, Microseconds: 5_000_001, Valid: true}},
	{"uuid", pgtype.UUID{Bytes: [16]byte{1, 2, 3, 15: 255}, Valid: true}},
	{"jsonb", `{"a": [1, null, "é"]}`},
	{"json", `[true, 1.50]`},
}

func dialPgx(t *testing.T, s *server, options string) *pgx.Conn {
	c, err := pgx.Connect(t.Context(), "postgres://root@"+s.address+"/dev?"+options)
	check(t, err)
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

func execute(t *testing.T, c *pgx.Conn, sql string, args ...any) {
	t.Helper()
	_, err := c.Exec(t.Context(), sql, args...)
	check(t, err)
}

// TestPgxRoundTrips sends each type, alone and in an array, as a parameter and by binary COPY.
func TestPgxRoundTrips(t *testing.T) {
	s := startServing(t)
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec"} {
		c := dialPgx(t, s, "default_query_exec_mode="+mode)
		for i, sample := range pgxSamples {
			table := fmt.Sprintf("%s_%d", mode, i)
			one := reflect.ValueOf(sample.value)
			many := reflect.Append(reflect.Zero(reflect.SliceOf(one.Type())), one, one)
			execute(t, c, fmt.Sprintf("CREATE TABLE %s (one %s, many %[2]s[], missing %[2]s)", table, sample.sqlType))
			row := []any{one.Interface(), many.Interface(), nil}
			execute(t, c, "INSERT INTO "+table+" VALUES ($1, $2, $3)", row...)
			_, err := c.CopyFrom(t.Context(), pgx.Identifier{table}, []string{"one", "many", "missing"}, pgx.CopyFromRows([][]any{row}))
			check(t, err)

			gotOne, gotMany := reflect.New(one.Type()), reflect.New(many.Type())
			rows, _ := c.Query(t.Context(), "SELECT one, many FROM "+table+" WHERE missing IS NULL") // ForEachRow reports the error
			tag, err := pgx.ForEachRow(rows, []any{gotOne.Interface(), gotMany.Interface()}, func() error {
				if got := []any{gotOne.Elem().Interface(), gotMany.Elem().Interface(), nil}; !reflect.DeepEqual(got, row) {
					return fmt.Errorf("got %v, want %v", got, row)
				}
				return nil
			})
			if err != nil || tag.RowsAffected() != 2 {
				t.Errorf("%s with %s: %v, %v", sample.sqlType, mode, tag, err)
			}
		}
	}
}

func TestPgxBatchIsAtomic(t *testing.T) {
	s := startServing(t)
	c := dialPgx(t, s, "")
	execute(t, c, "CREATE TABLE t (k int PRIMARY KEY, v int NOT NULL)")
	send := func(values ...any) error {
		batch := &pgx.Batch{}
		for k, v := range values {
			batch.Queue("INSERT INTO t VALUES ($1, $2)", k, v)
		}
		batch.Queue("UPDATE t SET v = v + $1", 1)
		return c.SendBatch(t.Context(), batch).Close()
	}
	if e, ok := errors.AsType[*pgconn.PgError](send(10, nil, 30)); !ok || e.Code != "23502" {
		t.Fatalf("got %v, want 23502", e)
	}
	observer := connect(t, s.address)
	observer.expect("SELECT * FROM t")
	check(t, send(10, 20))
	observer.expect("SELECT * FROM t", "0 11", "1 21")
}
