//go:build integration

package main

import (
	"fmt"
	"testing"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

func TestJobsFollowTheNodesOfTheirGroup(t *testing.T) {
	store := t.TempDir()
	meta, frontend := cloudtest.FreeAddress(t), cloudtest.FreeAddress(t)
	start := func(role, address string, flags ...string) *serverProcess {
		return spawn(t, nil, append([]string{role, "--store", store, "--meta", meta, "--listen", address}, flags...)...)
	}
	start("meta", meta)
	start("frontend", frontend)
	start("compute", cloudtest.FreeAddress(t), "--parallelism", "2")
	c := connect(t, frontend)
	c.run("CREATE TABLE t (k int PRIMARY KEY); SET background_ddl = true")
	for _, view := range []struct{ name, policy, group string }{
		{"a", "adaptive", "default"},
		{"b", "bounded(3)", "default"},
		{"c", "ratio(0.5)", "default"},
		{"d", "5", "default"},
		{"e", "adaptive", "big"},
	} {
		c.run("SET streaming_parallelism = '" + view.policy + "'")
		c.run(fmt.Sprintf("CREATE MATERIALIZED VIEW %s WITH (resource_group = '%s') AS SELECT k %% 7, count(*) FROM t GROUP BY 1", view.name, view.group))
	}
	written := 0
	// awaitActors writes more rows, and waits until the views a to e have these numbers of actors.
	awaitActors := func(want string) {
		t.Helper()
		c.run(fmt.Sprintf("INSERT INTO t SELECT generate_series(%d, %d)", written+1, written+100))
		written += 100
		eventually(t, func() error {
			if got := c.run("SELECT string_agg(parallelism::text, ' ' ORDER BY name) FROM freshet.jobs WHERE name <> 't'")[0]; got != want {
				return fmt.Errorf("the views have %v actors, not %v", got, want)
			}
			return nil
		})
	}
	awaitActors("2 2 1 5 0")
	joined := start("compute", cloudtest.FreeAddress(t), "--parallelism", "4")
	awaitActors("6 3 3 5 0")
	start("compute", cloudtest.FreeAddress(t), "--parallelism", "3", "--resource-group", "big")
	awaitActors("6 3 3 5 3")
	joined.kill()
	awaitActors("2 2 1 5 3")
	c.run("WAIT")
	for _, view := range []string{"a", "b", "c", "d", "e"} {
		c.expect("SELECT sum(count) FROM "+view, fmt.Sprint(written))
	}
}
