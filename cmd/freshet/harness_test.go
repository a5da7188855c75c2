//go:build integration

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

// patience bounds every wait. It catches hangs, and measures nothing.
const patience = 2 * time.Minute

// serverProcess is the built binary, which make integration names in FRESHET.
type serverProcess struct {
	t         testing.TB
	args      []string
	variables cloudtest.Variables
	log       string
	command   *exec.Cmd
}

func spawn(t testing.TB, variables cloudtest.Variables, args ...string) *serverProcess {
	t.Helper()
	p := &serverProcess{t: t, args: args, variables: variables, log: filepath.Join(t.TempDir(), "log")}
	p.start()
	t.Cleanup(func() {
		p.kill()
		output := p.output()
		if strings.Contains(output, "panic") {
			t.Error("a process panicked")
		}
		if t.Failed() {
			t.Logf("freshet %s:\n%s", strings.Join(args, " "), output[max(len(output)-6000, 0):])
		}
	})
	return p
}

func (p *serverProcess) start() {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(p.t, err)
	p.command = exec.Command(os.Getenv("FRESHET"), p.args...)
	p.command.Stdout, p.command.Stderr = log, log
	for name, value := range p.variables {
		p.command.Env = append(p.command.Env, name+"="+value)
	}
	check(p.t, errors.Join(p.command.Start(), log.Close()))
}

func (p *serverProcess) kill() {
	_ = p.command.Process.Kill() // it may have exited
	_ = p.command.Wait()         // reports the kill
}

func (p *serverProcess) signal(s syscall.Signal) { check(p.t, p.command.Process.Signal(s)) }

func (p *serverProcess) output() string {
	output, err := os.ReadFile(p.log)
	check(p.t, err)
	return string(output)
}

// awaitOutput waits until the process has printed a match for a pattern, and returns its first group.
func (p *serverProcess) awaitOutput(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, func() error {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		if match == nil {
			return fmt.Errorf("the process has not printed %s", pattern)
		}
		return nil
	})
	return match[1]
}

// server is `freshet start` on a new directory.
type server struct {
	*serverProcess
	address, store string
}

func startServer(t testing.TB) *server {
	t.Helper()
	s := &server{address: cloudtest.FreeAddress(t), store: t.TempDir()}
	s.serverProcess = spawn(t, nil, "start", "--store", s.store, "--listen", s.address, "--http", "")
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// connection runs SQL over the simple protocol, and renders each row as values joined by spaces.
type connection struct {
	t testing.TB
	*pgconn.PgConn
}

func dial(t testing.TB, address string) (*connection, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	raw, err := pgconn.Connect(ctx, "postgres://root@"+address+"/dev?sslmode=disable")
	return &connection{t, raw}, err
}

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

func (c *connection) run(sql string) []string {
	c.t.Helper()
	rows, err := c.try(sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

func (c *connection) expect(sql string, want ...string) {
	c.t.Helper()
	if got := c.run(sql); !slices.Equal(got, want) {
		c.t.Fatalf("%s:\n got %.500q\nwant %.500q", sql, got[:min(len(got), 50)], want[:min(len(want), 50)])
	}
}
