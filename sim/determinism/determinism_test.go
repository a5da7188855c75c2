package determinism

import (
	"go/types"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/packages"
)

const samplePath = "testdata/barred.go"

// analyze checks the sample as if it lay in a folder of the module, and returns the findings by line.
func analyze(t *testing.T, sample *packages.Package, folder string) map[int]string {
	found := map[int]string{}
	_, err := Analyzer.Run(&analysis.Pass{
		Fset:      sample.Fset,
		Files:     sample.Syntax,
		Pkg:       types.NewPackage(module+folder, sample.Name),
		TypesInfo: sample.TypesInfo,
		Report:    func(d analysis.Diagnostic) { found[sample.Fset.Position(d.Pos).Line] = d.Message },
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestSample(t *testing.T) {
	source, err := os.ReadFile(samplePath)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax}, samplePath)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("load the sample: %v", err)
	}
	found := analyze(t, loaded[0], "db/meta")
	marker := regexp.MustCompile(`barred: ([\w. ]*\w)`)
	for i, line := range strings.Split(string(source), "\n") {
		want := marker.FindStringSubmatch(line)
		if got := found[i+1]; (want == nil) != (got == "") || want != nil && !strings.HasPrefix(got, want[1]) {
			t.Errorf("line %d: got %q for %s", i+1, got, line)
		}
	}
	for _, folder := range []string{"slt", "storage/cloud"} {
		if found := analyze(t, loaded[0], folder); len(found) > 0 {
			t.Errorf("%s is never simulated, but was checked", folder)
		}
	}
}
