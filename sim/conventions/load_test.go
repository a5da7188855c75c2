package conventions

import (
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/freshet-db/freshet/"

var loadOnce = sync.OnceValues(func() ([]*packages.Package, error) {
	mode := packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax
	return packages.Load(&packages.Config{Mode: mode, Dir: "../.."}, "./...")
})

// load returns the module's packages, without their tests.
func load(t *testing.T) []*packages.Package {
	t.Helper()
	loaded, err := loadOnce()
	if err != nil || packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatalf("cannot load the module: %v", err)
	}
	return loaded
}

// folder returns a package's path within the module.
func folder(p *packages.Package) string { return strings.TrimPrefix(p.PkgPath, module) }

// within reports whether a path is a folder or lies below it.
func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }
