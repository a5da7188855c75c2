package types

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/KarpelesLab/gotz"

	"github.com/freshet-db/freshet/db/sqlerr"
)

func TestZones(t *testing.T) {
	for name, wantMinutes := range map[string]int64{ //determinism:unordered each case stands alone
		"utc": 0, "ASIA/kolkata": 330, "PST": -480, "UTC+8": -480, "-05:30": 330, "8": 480, "-3.5": -210,
	} {
		zone := must(LoadZone(must(LoadSessionZone(name)).String()))
		if got := ZoneOffset(0, zone) / MicrosPerMinute; got != wantMinutes {
			t.Errorf("%s is %d minutes east, want %d", name, got, wantMinutes)
		}
	}
	for _, name := range []string{"", "Local", "../zone.tab", "UTC+999"} {
		if _, err := LoadZone(name); !sqlerr.Is(err, sqlerr.InvalidParameterValue) {
			t.Errorf("%q gives %v", name, err)
		}
	}
}

// A new release of the data needs a new ZoneDataVersion, so that the views that read a zone are rebuilt.
// Add its line below, and leave the old ones.
func TestZoneDataVersionNamesTheData(t *testing.T) {
	digests := map[string]string{
		"2026a": "50865cc403b418f35468467951ee79a00e7decb3e5dac13b6c2b646179dc1952",
	}
	var rules []byte
	for _, name := range zoneNames() {
		zone := must(gotz.Load(name))
		rules = fmt.Appendln(rules, name, zone.Types(), zone.Transitions(), zone.ExtendRaw())
		if got := must(LoadZone(strings.ToUpper(name))).String(); got != name {
			t.Errorf("%s loads as %s", name, got)
		}
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(rules)); got != digests[ZoneDataVersion] {
		t.Errorf("the zone data has the digest %s, which is not that of release %s", got, ZoneDataVersion)
	}
}

// Go reads $ZONEINFO once in a process, so the test runs again in a child whose files are wrong.
func TestZonesIgnoreTheMachine(t *testing.T) {
	const name, hoursEast = "Asia/Tokyo", 9
	if os.Getenv("FRESHET_TEST_WRONG_ZONES") != "" {
		if got := ZoneOffset(0, must(time.LoadLocation(name))); got != MicrosPerHour {
			t.Fatalf("Go itself is not misled by the wrong file: its offset is %d", got)
		}
		if got := ZoneOffset(0, must(LoadZone(name))); got != hoursEast*MicrosPerHour {
			t.Fatalf("%s has the offset %d", name, got)
		}
		return
	}

	// A TZif file of version 1 with no transitions and one zone type, an hour east of UTC.
	file := append([]byte("TZif"), make([]byte, 16)...)
	for _, word := range []uint32{0, 0, 0, 0, 1, 4, 3600} { // six counts, then the offset
		file = binary.BigEndian.AppendUint32(file, word)
	}
	file = append(file, "\x00\x00BAD\x00"...)
	folder := t.TempDir()
	path := filepath.Join(folder, name)
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, file, 0o600)); err != nil {
		t.Fatal(err)
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "FRESHET_TEST_WRONG_ZONES=1", "ZONEINFO="+folder, "TZ="+name)
	if output, err := child.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("%v\n%s", err, output)
	}
}

// The server takes its zones from LoadZone. Only the console shows times in the machine's zone.
func TestTheServerNeverAsksTheMachineForAZone(t *testing.T) {
	files := token.NewFileSet()
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			use, ok := node.(*ast.SelectorExpr)
			if ok && fmt.Sprint(use.X) == "time" && (use.Sel.Name == "Local" || use.Sel.Name == "LoadLocation") {
				t.Errorf("%s: time.%s depends on the machine", files.Position(use.Pos()), use.Sel.Name)
			}
		}
		return nil
	}
	for _, folder := range []string{"cmd", "db", "pgserver", "sim", "storage"} {
		if err := filepath.WalkDir(filepath.Join("..", "..", folder), check); err != nil {
			t.Fatal(err)
		}
	}
}
