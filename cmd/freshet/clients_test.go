//go:build integration

package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Debian's packages of the drivers, which .ci/install provides.
const (
	python  = "/usr/bin/python3"
	jdbcJar = "/usr/share/java/postgresql.jar"
)

// startServing returns a server that is ready for clients that do not retry.
func startServing(t *testing.T) *server {
	t.Helper()
	s := startServer(t)
	connect(t, s.address).hangUp()
	return s
}

// client returns a program that finds the server through libpq's variables.
func (s *server) client(t *testing.T, name string, args ...string) *exec.Cmd {
	host, port, err := net.SplitHostPort(s.address)
	check(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, name, args...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LC_ALL=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1",
		"PGHOST=" + host, "PGPORT=" + port, "PGUSER=root", "PGDATABASE=dev",
	}
	return command
}

// TestDrivers runs the programs in testdata/drivers, each of which fails on a wrong answer.
func TestDrivers(t *testing.T) {
	for _, program := range [][]string{
		{python, "use_psycopg2.py"},
		{python, "use_asyncpg.py"},
		{python, "use_sqlalchemy.py"},
		{"java", "--class-path", jdbcJar, "UseJdbc.java"},
	} {
		t.Run(program[len(program)-1], func(t *testing.T) {
			command := startServing(t).client(t, program[0], program[1:]...)
			command.Dir = filepath.Join("testdata", "drivers")
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}
