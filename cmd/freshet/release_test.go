//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/storage/cloud/cloudtest"
)

func TestTheArchiveRunsTheREADME(t *testing.T) {
	folder := t.TempDir()
	runCommand(t, exec.Command("make", "-C", "../..", "dist", "DIST="+folder))
	archives, err := filepath.Glob(filepath.Join(folder, "*.tar.gz"))
	check(t, err)
	runCommand(t, exec.Command("tar", "-C", folder, "--strip-components=1", "-xzf", archives[0]))
	t.Chdir(folder)
	t.Setenv("FRESHET", filepath.Join(folder, "bin", "freshet"))
	for _, file := range []string{"doc/freshet/LICENSE", "doc/freshet/THIRD_PARTY_LICENSES", "doc/freshet/docs/sql.md", "zsh/site-functions/_freshet"} {
		if info, err := os.Stat(filepath.Join("share", file)); err != nil || info.Size() == 0 {
			t.Errorf("%s is missing or empty: %v", file, err)
		}
	}
	runCommand(t, exec.Command("bash", "-n", "share/bash-completion/completions/freshet"))

	readme, err := os.ReadFile("share/doc/freshet/README.md")
	check(t, err)
	address := cloudtest.FreeAddress(t)
	spawn(t, nil, "start", "--listen", address, "--http", "")
	c := connect(t, address)
	example := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(readme)[1]
	var rows []string
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(example), ";\n"), ";\n") {
		rows = c.run(statement)
	}
	if got := strings.Join(rows, ", "); got != "ada 2 42.50, bo 1 9.50" {
		t.Errorf("the example gives %s", got)
	}
	c.expect("SELECT '2026-07-01 12:00Z'::timestamptz AT TIME ZONE 'Asia/Kathmandu'", "2026-07-01 17:45:00")
}

func TestTheImageNeedsAPassword(t *testing.T) {
	entrypoint, err := filepath.Abs("../../examples/deploy/entrypoint.sh")
	check(t, err)
	path := filepath.Dir(os.Getenv("FRESHET")) + ":/usr/bin:/bin"
	address := cloudtest.FreeAddress(t)
	args := []string{"start", "--store", filepath.Join(t.TempDir(), "store"), "--listen", address, "--http", ""}
	refused := exec.Command(entrypoint, args...)
	refused.Env = []string{"PATH=" + path}
	if output, err := refused.CombinedOutput(); err == nil || !strings.Contains(string(output), rootPasswordVariable) {
		t.Fatalf("with no password: %v\n%s", err, output)
	}
	t.Setenv("FRESHET", entrypoint)
	t.Setenv("PGPASSWORD", "sesame")
	spawn(t, cloudtest.Variables{"PATH": path, rootPasswordVariable: "sesame"}, args...)
	connect(t, address).expect("SELECT current_user", "root")
}
