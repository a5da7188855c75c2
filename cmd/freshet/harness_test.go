//go:build integration

// The tests with this tag run the built binary, which make integration names in FRESHET, beside real
// clients and stores. This file starts Freshet's processes, and connection_test.go talks to them.

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

// patience bounds every wait. It catches hangs, and measures nothing.
const patience = 2 * time.Minute

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually repeats an attempt until it succeeds, and fails with its last error if it never does.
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

// fileWith returns the path of a new file.
func fileWith(t *testing.T, contents []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, contents, 0o600))
	return path
}

// runCommand returns what a program printed, once it has succeeded.
func runCommand(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var diagnostics strings.Builder
	command.Stderr = &diagnostics
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &diagnostics)
	}
	return string(output)
}

// tool returns a command that runs the binary with only these variables in its environment. It never asks
// an instance metadata service for credentials.
func tool(variables cloudtest.Variables, args ...string) *exec.Cmd {
	command := exec.Command(os.Getenv("FRESHET"), args...)
	command.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	for name, value := range variables {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// A serverProcess is the binary running in the background. It can be killed and started again.
type serverProcess struct {
	t         testing.TB
	args      []string
	variables cloudtest.Variables
	// log is the path of what all its runs have printed.
	log     string
	command *exec.Cmd
}

// raceReport matches what the race detector prints, in a binary that is built with it.
var raceReport = regexp.MustCompile(`(?s)WARNING: DATA RACE\n.*?(\n==================|\z)`)

// spawn starts a process that lasts until the test ends. The test fails if it panics or has a data race.
func spawn(t testing.TB, variables cloudtest.Variables, args ...string) *serverProcess {
	t.Helper()
	p := &serverProcess{t: t, args: args, variables: variables, log: filepath.Join(t.TempDir(), "log")}
	p.start()
	t.Cleanup(func() {
		p.kill()
		output := p.output()
		if at := max(strings.Index(output, "panic"), strings.Index(output, "fatal error:")); at >= 0 {
			t.Errorf("a process panicked: %.3000s", output[max(at-200, 0):])
		}
		for _, report := range raceReport.FindAllString(output, -1) {
			t.Errorf("freshet %s: %s", args[0], report)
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
	p.command = tool(p.variables, p.args...)
	p.command.Env = append(p.command.Env, "XDG_CACHE_HOME="+filepath.Dir(p.log)) // for its disk cache
	p.command.Stdout = log
	p.command.Stderr = log
	check(p.t, errors.Join(p.command.Start(), log.Close()))
}

func (p *serverProcess) kill() {
	_ = p.command.Process.Kill() // It may have exited already.
	_ = p.command.Wait()         // This only reports the kill.
}

// stop ends the process with SIGTERM, and requires a clean exit.
func (p *serverProcess) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	running := p.command.Process
	overdue := time.AfterFunc(patience, func() { _ = running.Signal(syscall.SIGQUIT) }) // That prints its stacks.
	defer overdue.Stop()
	check(p.t, p.command.Wait())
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

// A server is freshet start on a new directory. It has no HTTP port unless its flags give one.
type server struct {
	*serverProcess
	address string
	store   string
}

func startServer(t testing.TB, flags ...string) *server {
	t.Helper()
	return startServerWith(t, nil, flags...)
}

func startServerWith(t testing.TB, variables cloudtest.Variables, flags ...string) *server {
	t.Helper()
	s := &server{address: cloudtest.FreeAddress(t), store: filepath.Join(t.TempDir(), "store")}
	args := []string{"start", "--store", s.store, "--listen", s.address, "--http", ""}
	s.serverProcess = spawn(t, variables, append(args, flags...)...)
	return s
}

// A member is one role of a cluster of processes.
type member struct {
	*serverProcess
	role    string
	address string
	http    string
}

// everyRoleTwice is a cluster that can lose any one process. It can do without its compactor for a while.
var everyRoleTwice = []string{"meta", "meta", "compute", "compute", "frontend", "frontend", "compactor"}

// startCluster runs a process for each role, and returns them in that order once all are healthy.
func startCluster(t *testing.T, variables cloudtest.Variables, store string, roles ...string) (members []*member) {
	for _, role := range roles {
		members = append(members, &member{role: role, address: cloudtest.FreeAddress(t), http: cloudtest.FreeAddress(t)})
	}
	metas := strings.Join(addressesOf(members, "meta"), ",")
	for _, m := range members {
		m.serverProcess = spawn(t, variables, m.role, "--store", store, "--listen", m.address, "--http", m.http, "--meta", metas)
	}
	awaitHealthy(t, members)
	return members
}

func addressesOf(members []*member, role string) (addresses []string) {
	for _, m := range members {
		if m.role == role {
			addresses = append(addresses, m.address)
		}
	}
	return addresses
}

func awaitHealthy(t *testing.T, members []*member) {
	t.Helper()
	eventually(t, func() error {
		for _, m := range members {
			if _, err := request(http.MethodGet, m.http, "/healthz", ""); err != nil {
				return err
			}
		}
		return nil
	})
}

// request returns the body of an HTTP response. Any status but 200 is an error.
func request(method, address, path, body string) (string, error) {
	sent, err := http.NewRequest(method, "http://"+address+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Timeout: patience}).Do(sent)
	if err != nil {
		return "", err
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s%s: %s: %s", address, path, response.Status, answer)
	}
	return string(answer), errors.Join(err, response.Body.Close())
}
