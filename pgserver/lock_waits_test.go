package pgserver_test

import "testing"

// contest has one session run first in a block, and another wait with second until that block commits.
type contest struct{ first, second, outcome, rows string }

// run begins with the tables t and fresh, of which t has the row 1:1. It ends by comparing t's rows.
func (c contest) run(t *testing.T, a, b *client) {
	t.Helper()
	a.do(`CREATE TABLE t (k serial PRIMARY KEY, v int UNIQUE); CREATE TABLE fresh (k int PRIMARY KEY, v int)`)
	a.do(`INSERT INTO t (v) VALUES (1)`)
	a.do(`BEGIN; ` + c.first)
	outcome := b.waits(c.second)
	a.do(`COMMIT`)
	equal(t, c.second+": "+outcome(), c.second+": "+c.outcome)
	b.do(`ROLLBACK`)
	rows := a.ask(`SELECT coalesce(string_agg(k || ':' || v, ' ' ORDER BY k), 'none') FROM t`)
	equal(t, c.second+": "+rows, c.second+": "+c.rows)
	a.do(`DROP TABLE IF EXISTS t, fresh, old`)
}

func runContests(t *testing.T, contests []contest) {
	t.Helper()
	s := start(t)
	a, b := s.connect(), s.connect()
	for _, c := range contests {
		c.run(t, a, b)
	}
}

const (
	swapTables     = `LOCK t; ALTER TABLE t RENAME TO old; ALTER TABLE fresh RENAME TO t`
	repeatableRead = `BEGIN ISOLATION LEVEL REPEATABLE READ; `
)

func TestAStatementThatWaitedIsPlannedAgain(t *testing.T) {
	runContests(t, []contest{
		{swapTables, `INSERT INTO t VALUES (2, 2)`, "ok", "2:2"},
		{swapTables, `BEGIN; INSERT INTO t VALUES (2, 2); COMMIT`, "ok", "2:2"},
		{swapTables, repeatableRead + `INSERT INTO t VALUES (2, 2); COMMIT`, "40001", "none"},
		{`LOCK fresh; DROP TABLE t; ALTER TABLE fresh RENAME TO t`, `BEGIN; LOCK fresh`, "42P01", "none"},
		{`LOCK t; ALTER TABLE t ADD w int`, `BEGIN; UPDATE t SET v = 2; COMMIT`, "ok", "1:2"},
		{`LOCK t; CREATE TABLE old (v int)`, repeatableRead + `UPDATE t SET v = 2; COMMIT`, "ok", "1:2"},
	})
}

func TestLockFollowsANameToItsNewTable(t *testing.T) {
	s := start(t)
	a, b := s.connect(), s.connect()
	a.do(`CREATE TABLE t (v int)`)
	a.do(`BEGIN; LOCK t; DROP TABLE t; CREATE TABLE t (v int)`)
	locked := b.waits(`BEGIN; LOCK t`)
	a.do(`COMMIT`)
	equal(t, locked(), "ok")
	equal(t, code(a.try(`BEGIN; LOCK t NOWAIT`)), "55P03")
}

func TestARestartKeepsWritersOut(t *testing.T) {
	const twoRows = `; INSERT INTO t (v) VALUES (7), (8)`
	const insert = `INSERT INTO t (v) VALUES (9)`
	runContests(t, []contest{
		{`TRUNCATE t RESTART IDENTITY` + twoRows, insert, "ok", "1:7 2:8 3:9"},
		{`TRUNCATE t RESTART IDENTITY`, `BEGIN; ` + insert + `; COMMIT`, "ok", "1:9"},
		{`ALTER SEQUENCE t_k_seq RESTART 2` + twoRows, insert, "ok", "1:1 2:7 3:8 4:9"},
		{`ALTER SEQUENCE t_k_seq RESTART 10`, insert, "ok", "1:1 10:9"},
		{insert, `TRUNCATE t RESTART IDENTITY`, "ok", "none"},
		{insert, `TRUNCATE t`, "ok", "none"},
	})
}

func TestAnInsertAfterTruncateDrawsItsValuesOnce(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE t (k serial, v int); CREATE TABLE u AS SELECT 1 AS v`)
	c.do(`INSERT INTO t (v) VALUES (1)`)
	c.do(`TRUNCATE t`)
	equal(t, c.ask(`INSERT INTO t (v) VALUES (1) RETURNING k`), "2")
	c.do(`TRUNCATE t`)
	equal(t, c.ask(`INSERT INTO t (v) SELECT v FROM u RETURNING k`), "3")
	c.do(`TRUNCATE t RESTART IDENTITY`)
	equal(t, c.ask(`INSERT INTO t (v) SELECT v FROM u RETURNING k`), "1")
}

func TestOnConflictLocksTheRowsThatItSkips(t *testing.T) {
	const ifTwo = `INSERT INTO t VALUES (1, 5) ON CONFLICT (k) DO UPDATE SET v = 5 WHERE t.v = 2`
	runContests(t, []contest{
		{`DELETE FROM t`, `INSERT INTO t VALUES (1, 5) ON CONFLICT DO NOTHING`, "ok", "1:5"},
		{`DELETE FROM t`, `INSERT INTO t VALUES (1, 5), (2, 6) ON CONFLICT DO NOTHING`, "ok", "1:5 2:6"},
		{`DELETE FROM t`, `BEGIN; INSERT INTO t VALUES (2, 1) ON CONFLICT (v) DO NOTHING; COMMIT`, "ok", "2:1"},
		{`DELETE FROM t`, ifTwo, "ok", "1:5"},
		{`UPDATE t SET v = 2`, ifTwo, "ok", "1:5"},
		{ifTwo, `UPDATE t SET v = 3`, "ok", "1:3"},
	})
}

func TestAWriteLocksItsTableWhateverItFinds(t *testing.T) {
	runContests(t, []contest{
		{`LOCK t; INSERT INTO t VALUES (2, 2)`, `DELETE FROM t WHERE k = 2`, "ok", "1:1"},
		{`LOCK t; INSERT INTO t VALUES (2, 2)`, `BEGIN; UPDATE t SET v = 3 WHERE k = 2; COMMIT`, "ok", "1:1 2:3"},
		{`LOCK t; UPDATE t SET v = 2`, `INSERT INTO t VALUES (2, 1)`, "ok", "1:2 2:1"},
		{`DELETE FROM t WHERE k = 2`, `BEGIN; LOCK t IN SHARE MODE`, "ok", "1:1"},
	})
}

func TestSetvalIsRefusedUnderUncommittedOptions(t *testing.T) {
	s := start(t)
	a, b := s.connect(), s.connect()
	a.do(`CREATE SEQUENCE s`)
	equal(t, b.ask(`SELECT nextval('s')`), "1")
	a.do(`BEGIN; ALTER SEQUENCE s INCREMENT 10`)
	equal(t, code(a.try(`SELECT setval('s', 100)`)), "25001")
	a.do(`ROLLBACK`)
	equal(t, b.ask(`SELECT nextval('s')`), "2")
	a.do(`BEGIN; ALTER SEQUENCE s INCREMENT 10 RESTART; SELECT setval('s', 100); COMMIT`)
	equal(t, b.ask(`SELECT nextval('s')`), "110")
}
