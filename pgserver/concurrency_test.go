package pgserver_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

// together runs work on several connections at once.
func (s *server) together(n int, work func(i int, c *client) error) {
	var running sync.WaitGroup
	for i := range n {
		c := s.connect()
		running.Go(func() {
			if err := work(i, c); err != nil {
				s.t.Error(err)
			}
		})
	}
	running.Wait()
}

func TestIncrementsAreNotLost(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.do(`CREATE TABLE t (n int); INSERT INTO t VALUES (0)`)
	s.together(8, func(_ int, c *client) (err error) {
		for i := 0; i < 100 && err == nil; i++ {
			err = c.try(`UPDATE t SET n = n + $1`, 1)
		}
		return err
	})
	equal(t, c.ask(`SELECT n FROM t`), "800")
}

func TestWideUpdateIsNotStarved(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.do(`CREATE TABLE t (k int PRIMARY KEY, wide int, narrow int); INSERT INTO t SELECT generate_series(0, 2000), 0, 0`)
	var finished atomic.Bool
	var increments atomic.Int64
	s.together(5, func(i int, c *client) (err error) {
		for round := 0; i == 0 && round < 3 && err == nil; round++ {
			err = c.try(`UPDATE t SET wide = wide + 1`)
		}
		for ; i > 0 && !finished.Load() && err == nil; increments.Add(1) {
			err = c.try(`UPDATE t SET narrow = narrow + 1 WHERE k = $1`, i)
		}
		finished.Store(true)
		return err
	})
	equal(t, c.ask(`SELECT min(wide), max(wide), sum(narrow) FROM t`), fmt.Sprint("3|3|", increments.Load()))
}

func TestTransfersAreSeenWhole(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.do(`CREATE TABLE a AS SELECT 100 AS n; CREATE TABLE b AS SELECT 0 AS n; CREATE MATERIALIZED VIEW v AS SELECT a.n + b.n AS total FROM a, b`)
	s.together(4, func(i int, c *client) error {
		for done := 0; done < 15; done++ {
			if i < 2 {
				if err := c.try(`BEGIN; UPDATE a SET n = n - 1; UPDATE b SET n = n + 1; COMMIT`); err != nil {
					return err
				}
				continue
			}
			var tables, view int
			if err := c.QueryRow(c.ctx, `SELECT a.n + b.n, total FROM a, b, v`).Scan(&tables, &view); err != nil || tables != 100 || view != 100 {
				return fmt.Errorf("saw %d and %d: %w", tables, view, err)
			}
		}
		return nil
	})
	equal(t, c.ask(`SELECT * FROM a, b`), "70|30")
}

// A transaction's reads of its own writes must match what the same statements leave when each
// commits by itself.
func TestOwnWritesMatchCommittedOnes(t *testing.T) {
	s := start(t)
	inside, alone := s.connect(), s.connect()
	random := rand.New(rand.NewPCG(3, 4))
	value := func() string { return []string{"NULL", "0", "1", "2", "3"}[random.IntN(5)] }
	row := func() string {
		return fmt.Sprintf("(%d, %d, %s, %s)", random.IntN(3), random.IntN(3), value(), value())
	}
	filter := func() string {
		return fmt.Sprintf([]string{"a = %d AND b = %d", "a = %d AND b > %d", "a <= %d AND v = %d", "a IN (%d, %d)"}[random.IntN(4)], random.IntN(3), random.IntN(3))
	}
	statements := []func() string{
		func() string { return "INSERT INTO t VALUES " + row() + ", " + row() + ", " + row() },
		func() string {
			return "INSERT INTO t VALUES " + row() + " ON CONFLICT (a, b) DO UPDATE SET v = t.v + excluded.w"
		},
		func() string { return "UPDATE t SET v = " + value() + " WHERE " + filter() },
		func() string { return "UPDATE t SET b = (b + 1) % 3 WHERE " + filter() },
		func() string { return "DELETE FROM t WHERE " + filter() },
	}
	for i, clause := range []string{"", "ON CONFLICT DO NOTHING", "ON CONFLICT DO UPDATE IF NOT NULL", "ON CONFLICT DO UPDATE FULL WITH VERSION COLUMN (w)"} {
		for j, c := range []*client{inside, alone} {
			c.do(fmt.Sprintf(`CREATE SCHEMA s%d%d; SET search_path = s%[1]d%[2]d;
				CREATE TABLE t (a int, b int, v int, w int, PRIMARY KEY (a, b)) %s; CREATE INDEX ON t (v)`, i, j, clause))
		}
		for range 3 {
			inside.do(`BEGIN`)
			for range 15 {
				sql, query := statements[random.IntN(len(statements))](), "SELECT * FROM t WHERE "+filter()+" ORDER BY a, b"
				inside.do(`SAVEPOINT before`)
				if err := alone.try(sql); err == nil {
					inside.do(sql)
				} else {
					equal(t, code(err), "23505") // a row would have moved onto another
					equal(t, code(inside.try(sql)), "23505")
					inside.do(`ROLLBACK TO before`)
				}
				equal(t, inside.ask(query), alone.ask(query))
			}
			inside.do(`COMMIT`)
			equal(t, inside.ask(`SELECT * FROM t ORDER BY a, b`), alone.ask(`SELECT * FROM t ORDER BY a, b`))
		}
	}
}
