package rpc

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	gotypes "go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/freshet-db/freshet/db/sql/planversion"
)

// shapes has a hash of the messages of each Version, and of the layouts and functions that its roles run.
// Add a line for a new version, and change none.
var shapes = map[int]string{
	1: "e507bd185ff17dc3",
}

func TestMessagesChangeOnlyWithTheVersion(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax}, foldersWithServices(t)...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("cannot load the packages: ", err)
	}
	var services []string
	for _, pkg := range loaded {
		for _, name := range pkg.Types.Scope().Names() {
			constant, _ := pkg.Types.Scope().Lookup(name).(*gotypes.Const)
			if constant != nil && strings.Contains(constant.Type().String(), "/db/rpc.Service[") {
				messages := constant.Type().(*gotypes.Named).TypeArgs()
				seen := map[string]int{}
				services = append(services, constant.Val().String()+shapeOf(messages.At(0), seen)+shapeOf(messages.At(1), seen))
			}
		}
	}
	slices.Sort(services)
	hash := sha256.Sum256([]byte(strings.Join(services, "\n") + planversion.Versions()))
	if got := fmt.Sprintf("%x", hash[:8]); got != shapes[Version] {
		t.Errorf("the messages of the %d services, with the versions of layouts and functions, now have the shape %s: raise Version, and add that to shapes", len(services), got)
	}
}

func foldersWithServices(t *testing.T) (folders []string) {
	err := filepath.WalkDir("..", func(path string, _ os.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		if bytes.Contains(source, []byte("rpc.Service[")) {
			folders = append(folders, filepath.Dir(path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return folders
}

// shapeOf describes a type as CBOR sees it, without the Go names that do not travel.
// A struct that was seen before is given by its number.
func shapeOf(of gotypes.Type, seen map[string]int) string {
	switch t := of.Underlying().(type) {
	case *gotypes.Pointer:
		return shapeOf(t.Elem(), seen)
	case *gotypes.Slice:
		return "[]" + shapeOf(t.Elem(), seen)
	case *gotypes.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), shapeOf(t.Elem(), seen))
	case *gotypes.Map:
		return "[" + shapeOf(t.Key(), seen) + "]" + shapeOf(t.Elem(), seen)
	case *gotypes.Struct:
		if number, ok := seen[of.String()]; ok {
			return fmt.Sprint("#", number)
		}
		seen[of.String()] = len(seen)
		var fields []string
		for i := range t.NumFields() {
			name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("cbor"), ",")
			if field := t.Field(i); (field.Exported() || field.Embedded()) && name != "-" {
				fields = append(fields, cmp.Or(name, field.Name())+" "+shapeOf(field.Type(), seen))
			}
		}
		return "{" + strings.Join(fields, ";") + "}"
	default:
		return t.String()
	}
}
