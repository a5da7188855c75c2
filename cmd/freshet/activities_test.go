//go:build integration

// These are the activities of TestConcurrentUse. Each function is one round of one client.

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// tryEach sends statements one by one, and stops at the first error.
func (c *connection) tryEach(statements ...string) error {
	for _, sql := range statements {
		if _, err := c.try(sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}

const (
	items    = 500
	perShelf = "SELECT shelf, count(*) AS items, max(note) AS note FROM item GROUP BY shelf"
)

func changeItems(c *connection, n int) error {
	return c.tryEach(
		fmt.Sprintf("INSERT INTO item SELECT (%d + g) %% %d, g %% 7, md5(random()::text) FROM generate_series(1, 50) g", 37*n, items),
		fmt.Sprintf("UPDATE item SET note = md5(note) WHERE shelf = %d", n%7),
		fmt.Sprintf("DELETE FROM item WHERE id %% 50 = %d", n%50),
	)
}

func moveItemInATransaction(c *connection, n int) error {
	return c.tryEach(
		"BEGIN",
		fmt.Sprintf("UPDATE item SET shelf = shelf + 1 WHERE id = %d", n%items),
		fmt.Sprintf("INSERT INTO item VALUES (%d, 0, 'new')", items+n),
		"DECLARE everything CURSOR FOR SELECT * FROM item",
		"FETCH 10 FROM everything",
		[]string{"COMMIT", "COMMIT", "ROLLBACK"}[n%3],
	)
}

func readWithParameters(c *connection, n int) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := c.Prepare(ctx, "read", "SELECT * FROM item JOIN per_shelf USING (shelf) WHERE id = $1", nil); err != nil {
		return err
	}
	for id := range 10 {
		parameters := [][]byte{fmt.Append(nil, (n+id)%items)}
		if _, err := c.ExecPrepared(ctx, "read", parameters, nil, nil).Close(); err != nil {
			return err
		}
	}
	return nil
}

// compareViews checks, while the writes go on, that one statement sees a view equal to its query.
func compareViews(c *connection, _ int) error {
	if err := c.tryEach("SET query_mode = distributed"); err != nil {
		return err
	}
	for _, sql := range []string{
		"TABLE per_shelf EXCEPT (" + perShelf + ")",
		"(" + perShelf + ") EXCEPT TABLE per_shelf",
		"SELECT * FROM per_account WHERE balance <> count",
	} {
		rows, err := c.try(sql)
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			return fmt.Errorf("%s gives %q", sql, rows)
		}
	}
	return nil
}

func readSystemRelations(c *connection, _ int) error {
	return c.tryEach(
		"TABLE freshet.nodes", "TABLE freshet.jobs", "TABLE freshet.fragments", "TABLE freshet.backfills",
		"TABLE freshet.transfers", "TABLE freshet.source_progress", "TABLE freshet.events",
		"TABLE pg_stat_activity", "TABLE pg_class",
	)
}

// createAlterAndDrop uses new names in each round, so that one that was cut short does not fail the next.
func createAlterAndDrop(c *connection, n int) error {
	statements := strings.ReplaceAll(`CREATE TABLE label_N (shelf int PRIMARY KEY, label text)
		INSERT INTO label_N SELECT g, 'shelf ' || g FROM generate_series(0, 9) g
		CREATE MATERIALIZED VIEW labelled_N AS SELECT id, label FROM item JOIN label_N USING (shelf)
		CREATE INDEX ON labelled_N (label)
		ALTER TABLE label_N ADD COLUMN colour text
		SELECT count(*) FROM labelled_N WHERE label = 'shelf 1'
		DROP TABLE label_N CASCADE`, "_N", fmt.Sprint("_", n))
	return c.tryEach(strings.Split(statements, "\n")...)
}

func copyInAndOut(c *connection, n int) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	rows := strings.Repeat(fmt.Sprintf("%d\thome\n", n), 200)
	if _, err := c.CopyFrom(ctx, strings.NewReader(rows), "COPY visit FROM STDIN"); err != nil {
		return err
	}
	_, err := c.CopyTo(ctx, io.Discard, "COPY item TO STDOUT")
	return err
}

func readSubscription(c *connection, _ int) error {
	const fetch = "FETCH 100 FROM changes WITH (timeout = '1s')"
	return c.tryEach("DECLARE changes SUBSCRIPTION CURSOR FOR shelf_changes FULL", fetch, fetch, fetch)
}

// tailAQuery leaves its cursor open, for the end of the session to clear away.
func tailAQuery(c *connection, _ int) error {
	return c.tryEach(
		"BEGIN",
		"DECLARE changes CURSOR FOR TAIL (SELECT shelf, count(*) FROM item GROUP BY shelf) WITH (PROGRESS)",
		"FETCH ALL changes WITH (timeout = '300ms')",
	)
}

func rescale(c *connection, n int) error {
	jobs := []string{"MATERIALIZED VIEW per_shelf", "TABLE item", "MATERIALIZED VIEW event_account", "SINK to_kafka", "TABLE visit_copy"}
	err := c.tryEach(fmt.Sprintf("ALTER %s SET PARALLELISM = %d", jobs[n%len(jobs)], 1+n%4))
	time.Sleep(300 * time.Millisecond) // A job that is always restarting would commit nothing.
	return err
}

func cancelAQuery(c *connection, _ int) error {
	const cancelled = "57014"
	err := c.tryEach("SET statement_timeout = 100", "SELECT count(*) FROM item, generate_series(1, 1000000000)")
	if sqlState(err) == cancelled {
		return nil
	}
	return err
}

func (d deployment) useHTTP(_ *connection, n int) error {
	if _, err := request(http.MethodGet, d.metrics[n%len(d.metrics)], "/metrics", ""); err != nil {
		return err
	}
	_, err := request(http.MethodPost, d.webhooks, "/webhook/dev/public/hook", fmt.Sprintf(`{"n": %d}`, n))
	return err
}
