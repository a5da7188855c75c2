//go:build integration

package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
)

// TestPsql feeds scripts to psql, which runs in an empty folder of its own.
func TestPsql(t *testing.T) {
	s := startServing(t)
	folder := t.TempDir()
	datadriven.RunTest(t, filepath.Join("testdata", "psql"), func(t *testing.T, d *datadriven.TestData) string {
		command := s.client(t, "psql", "--no-psqlrc", "--no-align", "--pset", "footer=off")
		command.Dir = folder
		command.Stdin = strings.NewReader(d.Input)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	})
}

func TestPsqlControlC(t *testing.T) {
	s := startServing(t)
	command := s.client(t, "psql", "--no-psqlrc", "--command", "SELECT pg_sleep(3600)")
	var output bytes.Buffer
	command.Stderr = &output
	check(t, command.Start())
	observer := connect(t, s.address)
	eventually(t, func() error {
		if len(observer.run("SELECT pid FROM pg_stat_activity WHERE application_name = 'psql' AND state = 'active'")) == 0 {
			return errors.New("psql's query has not started")
		}
		return nil
	})
	check(t, command.Process.Signal(os.Interrupt))
	if err := command.Wait(); err == nil || !strings.Contains(output.String(), "canceling statement due to user request") {
		t.Fatalf("psql ended with %v:\n%s", err, &output)
	}
}
