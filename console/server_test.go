package console

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/console/demo"
	"github.com/freshet-db/freshet/console/monitor"
	"github.com/freshet-db/freshet/pgserver/process"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await reads again and again until the screen has each of some texts.
func (term terminal) await(texts ...string) {
	term.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(texts) > 0; time.Sleep(50 * time.Millisecond) {
		term.wait(time.Second)
		for len(texts) > 0 && strings.Contains(term.screen(), texts[0]) {
			texts = texts[1:]
		}
		if time.Now().After(deadline) {
			term.t.Fatalf("no %q in:\n%s", texts, term.screen())
		}
	}
}

// The transcripts show that keys make statements. This shows that a server takes them, and
// answers the console's queries.
func TestOnTheDemo(t *testing.T) {
	url, stopServer, err := process.StartScratch("test")
	check(t, err)
	defer stopServer()
	ctx, stop := context.WithCancel(t.Context())
	stopped, err := demo.Start(ctx, url)
	check(t, err)
	defer func() {
		stop()
		<-stopped
	}()
	other, err := pgconn.Connect(ctx, url+"&application_name=other")
	check(t, err)
	check(t, other.Exec(ctx, `CREATE TABLE "odd "" name" (n int)`).Close())
	server, err := monitor.NewServer(url)
	check(t, err)
	defer server.Close()
	m := newModel(server, server.String(), time.UTC)
	m.execute = server.Execute
	term := newTerminal(t, m, 160, 50)
	defer m.close()

	for _, step := range []struct {
		keys string
		want []string
	}{
		{"2 r 0 enter y", []string{"waiting for its rate limit to be raised"}},
		{"p 1 enter y 3 / interest enter", []string{" 1/256"}},
		{"2 x y", []string{"No backfill is running"}},
		{"3 esc / odd enter p 3 enter y", []string{" 3/256"}},
		{"enter F 1 enter y", []string{"parallelism 1 of"}},
		{"P y 1", []string{"DEGRADED", "paused, until"}},
		{"/ paused enter R y esc 3", []string{"running"}},
		{"6 / city_revenue enter enter", []string{"live", "Lisbon"}},
		{"esc 5", []string{"No row has been rejected"}},
	} {
		term.press(step.keys)
		if term.dialog != nil {
			t.Fatalf("after %s:\n%s", step.keys, term.screen())
		}
		term.await(step.want...)
	}

	if len(term.snapshot.Refused) > 0 {
		t.Error(term.snapshot.Refused)
	}

	check(t, other.Exec(ctx, `CREATE MATERIALIZED VIEW inverse AS SELECT 1 / n FROM "odd "" name"`).Close())
	check(t, other.Exec(ctx, `INSERT INTO "odd "" name" VALUES (0)`).Close())
	term.press("1")
	term.await("1 row fails", "division by zero")

	sleeping := other.Exec(ctx, "SELECT pg_sleep(600)")
	term.press("7 / other enter")
	term.await("pg_sleep")
	term.press("x y")
	if sleeping.Close() == nil {
		t.Error("the query was not cancelled")
	}
	term.press("X y")
	term.await("Nothing matches")

	// Its own session can be ended like any other, and it comes back.
	term.press("esc / freshet.sessions enter X y")
	term.await("active")

	var report strings.Builder
	check(t, Once(ctx, server, &report))
	if !strings.Contains(report.String(), "best_sellers") || strings.Contains(report.String(), "\x1b") {
		t.Errorf("--once printed:\n%s", report.String())
	}
}
