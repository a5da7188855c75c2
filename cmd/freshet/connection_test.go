//go:build integration

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// A connection runs SQL over the simple protocol, and renders each row as values joined by spaces.
type connection struct {
	t testing.TB
	*pgconn.PgConn
}

// dial makes one attempt to connect as root.
func dial(t testing.TB, address string) (*connection, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	raw, err := pgconn.Connect(ctx, "postgres://root@"+address+"/dev?sslmode=disable")
	return &connection{t, raw}, err
}

// connect waits for the server, and hangs up when the test ends.
func connect(t testing.TB, address string) (c *connection) {
	t.Helper()
	eventually(t, func() (err error) {
		c, err = dial(t, address)
		return err
	})
	t.Cleanup(c.hangUp)
	return c
}

func (c *connection) hangUp() { _ = c.Close(context.Background()) }

// try returns the rows of all the statements, sorted.
func (c *connection) try(sql string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	results, err := c.Exec(ctx, sql).ReadAll()
	var rows []string
	for _, result := range results {
		for _, row := range result.Rows {
			rows = append(rows, string(bytes.Join(row, []byte(" "))))
		}
	}
	slices.Sort(rows)
	return rows, err
}

// run is try for SQL that must succeed.
func (c *connection) run(sql string) []string {
	c.t.Helper()
	rows, err := c.try(sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

// expect checks the sorted rows.
func (c *connection) expect(sql string, want ...string) {
	c.t.Helper()
	if got := c.run(sql); !slices.Equal(got, want) {
		c.t.Fatalf("%s:\n got %.500q\nwant %.500q", sql, got[:min(len(got), 50)], want[:min(len(want), 50)])
	}
}

// number returns the one value of a query.
func (c *connection) number(sql string) int64 {
	c.t.Helper()
	n, err := strconv.ParseInt(c.run(sql)[0], 10, 64)
	check(c.t, err)
	return n
}

// await repeats a query until it gives these rows.
func (c *connection) await(sql string, want ...string) {
	c.t.Helper()
	eventually(c.t, func() error {
		got, err := c.try(sql)
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("%s:\n got %.300q\nwant %.300q", sql, got[:min(len(got), 20)], want[:min(len(want), 20)])
		}
		return err
	})
}

// refuses checks that a statement fails with a SQLSTATE, and names the cause.
func (c *connection) refuses(sql, code, cause string) {
	c.t.Helper()
	_, err := c.try(sql)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != code || !strings.Contains(refusal.Message, cause) {
		c.t.Errorf("%s:\n got %v\nwant %s, with %q", sql, err, code, cause)
	}
}
