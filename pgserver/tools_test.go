package pgserver_test

import (
	"fmt"
	"testing"
)

// messageSizes records the size of each message that COPY TO sends.
type messageSizes []int

func (s *messageSizes) Write(data []byte) (int, error) {
	*s = append(*s, len(data))
	return len(data), nil
}

func TestCopyOutFramesMessagesAsPostgreSQLDoes(t *testing.T) {
	c := start(t).connect()
	for sql, want := range map[string]string{
		`COPY (SELECT 1::int8 UNION ALL SELECT 2) TO STDOUT (FORMAT binary)`: "[33 14 2]",
		`COPY (SELECT 1 WHERE false) TO STDOUT (FORMAT binary)`:              "[21]",
		`COPY (SELECT 1 AS ab) TO STDOUT (FORMAT csv, HEADER)`:               "[3 2]",
	} {
		var sizes messageSizes
		_, err := c.PgConn().CopyTo(c.ctx, &sizes, sql)
		check(t, err)
		equal(t, fmt.Sprint(sizes), want)
	}
}

func TestLockInAccessShareMode(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE t (a int); CREATE TABLE private (a int); CREATE MATERIALIZED VIEW m AS SELECT a FROM t`)
	c.do(`CREATE USER ann; GRANT SELECT ON t, m TO ann`)
	c.do(`SET ROLE ann`)
	equal(t, code(c.try(`LOCK TABLE t IN ACCESS SHARE MODE`)), "25P01")
	for tables, want := range map[string]string{"t": code(nil), "t, missing": "42P01", "t, private": "42501", "m": "42809"} {
		c.do(`BEGIN`)
		equal(t, code(c.try(`LOCK TABLE `+tables+` IN ACCESS SHARE MODE`)), want)
		c.do(`ROLLBACK`)
	}
}
