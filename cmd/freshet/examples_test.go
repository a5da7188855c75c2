//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

func TestExamples(t *testing.T) {
	address, web := cloudtest.FreeAddress(t), cloudtest.FreeAddress(t)
	spawn(t, nil, "start", "--store", filepath.Join(t.TempDir(), "store"), "--listen", address, "--http", web)
	connect(t, address)
	expect := func(t *testing.T, environment []string, want string) {
		command := exec.Command(filepath.Join("..", "..", "examples", filepath.Base(t.Name()), "run.sh"))
		command.Env = append(environment, "LC_ALL=C.UTF-8", "FRESHET_URL=postgres://root@"+address+"/dev", "FRESHET_HTTP=http://"+web)
		if got := runCommand(t, command); strings.Join(strings.Fields(got), " ") != strings.Join(strings.Fields(want), " ") {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
	t.Run("orders-cdc", func(t *testing.T) {
		pg := startPostgres(t, "fsync=off")
		for range 2 {
			expect(t, pg.environment(), `
				country | orders | total ---------+--------+------- GB | 1 | 30.00  SE | 1 | 12.50 (2 rows)
				Cy pays, and Bo moves to Norway:
				country | orders | total ---------+--------+-------- GB | 2 | 129.00  NO | 1 | 12.50 (2 rows)`)
		}
	})
	t.Run("clickstream", func(t *testing.T) {
		expect(t, append(os.Environ(), "KAFKA="+startFakeKafka(t, 1, "clicks", "page_views").address), `
			{"minute":"2026-03-09T12:00:00.000000Z","page":"/","views":3,"visitors":2}
			{"minute":"2026-03-09T12:00:00.000000Z","page":"/pricing","views":1,"visitors":1}`)
	})
	t.Run("fraud-alerts", func(t *testing.T) {
		expect(t, os.Environ(), `
			signed: 200 signed: 200 signed: 200 signed: 200 forged: 401
			payment | card | reason ---------+------+---------------------------
			p3 | 4242 | used in GB and then in BR
			p4 | 1881 | a large amount (2 rows)`)
	})
}
