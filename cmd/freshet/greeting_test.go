package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/node"
)

func TestGreeting(t *testing.T) {
	datadriven.RunTest(t, filepath.Join("testdata", "greeting"), func(t *testing.T, d *datadriven.TestData) string {
		g := greeting{
			store:        defaultStore,
			tls:          d.HasArg("tls"),
			rootPassword: d.HasArg("password"),
			keyFileFound: d.HasArg("found"),
		}
		d.ScanArgs(t, "sql", &g.sqlAddress)
		d.MaybeScanArgs(t, "http", &g.httpAddress)
		d.MaybeScanArgs(t, "key", &g.keyFile)
		var out, withoutBlankLines strings.Builder
		greet(&out, g)
		for line := range strings.Lines(out.String()) {
			withoutBlankLines.WriteString(strings.TrimPrefix(line, "\n"))
		}
		return withoutBlankLines.String()
	})
}

func TestThePagesShowTheRealGreeting(t *testing.T) {
	var out strings.Builder
	greet(&out, greeting{sqlAddress: defaultSQLAddress, httpAddress: defaultHTTPAddress, store: defaultStore})
	_, belowVersion, _ := strings.Cut(strings.TrimSpace(out.String()), "\n\n")
	for _, page := range []string{"tutorial.md", "cluster.md"} {
		text, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
		if err != nil || belowVersion == "" || !strings.Contains(string(text), belowVersion) {
			t.Errorf("%s does not show:\n%s\n%v", page, belowVersion, err)
		}
	}
}

func TestAKeyFileIsAnnouncedWhenItIsMade(t *testing.T) {
	f := &serverFlags{config: node.Config{Roles: node.AllRoles}}
	path := filepath.Join(t.TempDir(), "store.key")
	var out strings.Builder
	load := f.secretKeys(path, &out)

	if _, err := load(false); err == nil || out.Len() > 0 {
		t.Fatalf("reading a missing file gave %v, and printed %q", err, &out)
	}
	for range 2 {
		if keys, err := load(true); err != nil || len(keys) != 1 {
			t.Fatalf("sealing gave %d keys: %v", len(keys), err)
		}
	}
	if strings.Count(out.String(), "Made the key file "+path) != 1 {
		t.Errorf("two secrets printed %q", &out)
	}
}
