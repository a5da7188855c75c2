//go:build integration

package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// pane is the built binary in a tmux server of its own.
type pane struct {
	t       *testing.T
	sockets string
}

func openPane(t *testing.T, width, height int, args ...string) *pane {
	// A test's own directory can make a socket's path too long.
	sockets, err := os.MkdirTemp("", "tmux")
	check(t, err)
	p := &pane{t, sockets}
	t.Cleanup(func() { check(t, os.RemoveAll(sockets)) })
	p.tmux(append([]string{
		"start-server", ";", "set", "-g", "status", "off", ";",
		"new-session", "-d", "-x", fmt.Sprint(width), "-y", fmt.Sprint(height),
		// tmux can miss the exit status of a pane's own process.
		"sh", "-c", `"$@"; echo "exit status $?"; read -r _`, "sh", os.Getenv("FRESHET"),
	}, args...)...)
	t.Cleanup(func() { p.tmux("kill-server") })
	return p
}

func (p *pane) tmux(args ...string) string {
	p.t.Helper()
	command := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-L", "console"}, args...)...)
	command.Env = []string{"TMUX_TMPDIR=" + p.sockets, "LANG=C.UTF-8", "PATH=" + os.Getenv("PATH")}
	output, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %s: %v: %s", args[0], err, output)
	}
	return string(output)
}

func (p *pane) press(keys ...string) { p.tmux(append([]string{"send-keys"}, keys...)...) }

// await waits until the screen matches a pattern, and returns the match's last group.
func (p *pane) await(pattern string) (group string) {
	p.t.Helper()
	eventually(p.t, func() error {
		screen := p.tmux("capture-pane", "-p")
		match := regexp.MustCompile(pattern).FindStringSubmatch(screen)
		if match == nil {
			return fmt.Errorf("no %s in:\n%s", pattern, screen)
		}
		group = match[len(match)-1]
		return nil
	})
	return group
}

// confirm agrees to a statement once it is on show.
func (p *pane) confirm(statement string) {
	p.t.Helper()
	p.await(strings.ReplaceAll(regexp.QuoteMeta(statement+";"), " ", `[\s│]+`))
	p.press("y")
}

func (p *pane) quit() {
	p.t.Helper()
	p.press("q")
	if status := p.await(`exit status (\d+)`); status != "0" {
		p.t.Errorf("exit status %s:\n%s", status, p.tmux("capture-pane", "-p"))
	}
}

func TestConsoleInATerminal(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {160, 50}} {
		t.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(t *testing.T) { driveConsole(t, size[0], size[1]) })
	}
}

func driveConsole(t *testing.T, width, height int) {
	members := startCluster(t, nil, t.TempDir(), "meta", "compute", "compute", "frontend", "compactor")
	compute, frontend := members[2], members[3]
	c := connect(t, frontend.address)
	for _, sql := range []string{
		"CREATE TABLE sale (id int PRIMARY KEY, amount int)",
		"INSERT INTO sale SELECT n, n % 100 FROM generate_series(1, 100000) n",
		"SET background_ddl = true", "SET streaming_parallelism = 3", "SET streaming_parallelism_for_backfill = 2",
		"CREATE MATERIALIZED VIEW totals WITH (backfill_rate_limit = 700) AS SELECT amount, count(*) FROM sale GROUP BY amount",
	} {
		c.run(sql)
	}
	p := openPane(t, width, height, "console", "--url", urlOf(frontend.address))
	p.await(`HEALTHY +2 jobs, none behind · 1 backfill`)

	p.press("2")
	bar := func() (cells, percent int) {
		line := p.await(`totals .* \d+% .* 700/s +\S+ +2\b`)
		percent, _ = strconv.Atoi(regexp.MustCompile(`(\d+)%`).FindStringSubmatch(line)[1])
		return strings.Count(line, "━") + strings.Count(line, "╸"), percent
	}
	cells, percent := bar()
	eventually(t, func() error {
		if nowCells, nowPercent := bar(); nowCells <= cells || nowPercent <= percent {
			return fmt.Errorf("the bar is still at %d%%", nowPercent)
		}
		return nil
	})
	p.press("r", "default", "Enter")
	p.confirm("ALTER MATERIALIZED VIEW public.totals SET BACKFILL_RATE_LIMIT = default")
	p.await(`totals +━+ 100% .* done +3\b`)

	p.press("3", "/", "totals", "Enter", "p", "5", "Enter")
	p.confirm("ALTER MATERIALIZED VIEW public.totals SET PARALLELISM = 5")
	p.await(`totals .* running .* 5/256`)
	c.expect("SELECT parallelism FROM freshet.jobs WHERE name = 'totals'", "5")

	p.press("t")
	p.await(`DIFF +amount +count`)
	c.run("INSERT INTO sale VALUES (0, 42)")
	p.await(`\+1 +42 +1001`)

	p.press("1")
	p.await(`HEALTHY`)
	killed := time.Now()
	compute.kill()
	p.await(`compute ` + compute.address + ` +lost`)
	t.Logf("a killed compute node showed after %v", time.Since(killed).Round(time.Millisecond))
	compute.start()
	p.await(`● compute +` + compute.address)

	frontend.kill()
	p.await(`STALE(?s:.*)totals`)
	frontend.start()
	p.await(`● healthy|▲ degraded`)
	p.quit()
}

func TestDemoInATerminal(t *testing.T) {
	p := openPane(t, 80, 24, "demo")
	p.await(`Ingested [1-9](?s:.*)interest +━`)
	p.quit()
}

func TestSimulationInATerminal(t *testing.T) {
	p := openPane(t, 80, 24, "console", "--sim", "--seed", "1")
	trace := p.await(`trace ([0-9a-f]{16})`)
	p.press("f")
	p.await(`every check passed`)
	p.quit()
	output, err := exec.Command(os.Getenv("FRESHET"), "sim", "--seed", "1").Output()
	check(t, err)
	if !strings.Contains(string(output), "trace="+trace) {
		t.Errorf("the console showed trace %s of %s", trace, output)
	}
}
