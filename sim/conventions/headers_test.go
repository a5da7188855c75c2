package conventions

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAHeaderDeclaresOnlyWhatItTests(t *testing.T) {
	check := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") {
			return err
		}
		for _, at := range hiddenAssignments(t, path, nil) {
			t.Errorf("%s: give the assignment its own line", at)
		}
		return nil
	}
	if err := filepath.WalkDir("../..", check); err != nil {
		t.Fatal(err)
	}
}

func TestHiddenAssignmentsAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"if err := f(); err != nil {}":       0,
		"if _, err = f(); err != nil {}":     0,
		"if v, ok := m[k]; ok {}":            0,
		"switch n := f(); { case n > 0: }":   0,
		"if v, err = f(); err != nil {}":     1,
		"if r.x = y; z {}":                   1,
		"if n++; n > 3 {}":                   1,
		"if v := f(); other {}":              1,
		"if a {} else if x = f(); x {}":      1,
		"switch i = f(); i { case 0: f() }":  1,
		"switch v = f(); v.(type) { }":       1,
		"switch v := f(); w := v.(type) { }": 0,
	} {
		if got := hiddenAssignments(t, "x.go", []byte("package x; func f() { "+statement+" }")); len(got) != want {
			t.Errorf("%s: found %d, want %d", statement, len(got), want)
		}
	}
}

// hiddenAssignments parses the source, or the file at path if that is nil.
func hiddenAssignments(t *testing.T, path string, source []byte) (found []token.Position) {
	var from any
	if source != nil {
		from = source
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, from, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if init, tested := header(node); init != nil && !isPlain(init, tested) {
			found = append(found, files.Position(init.Pos()))
		}
	}
	return found
}

// header returns the statement that opens an if or a switch, and what the if or switch then tests.
func header(node ast.Node) (init ast.Stmt, tested []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			return node.Init, []ast.Node{node.Tag}
		}
		for _, clause := range node.Body.List {
			for _, condition := range clause.(*ast.CaseClause).List {
				tested = append(tested, condition)
			}
		}
		return node.Init, tested
	}
	return nil, nil
}

// isPlain reports whether a header declares variables, or sets only err, and then tests one of them.
func isPlain(init ast.Stmt, tested []ast.Node) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	var names []string
	for _, target := range assignment.Lhs {
		name, ok := target.(*ast.Ident)
		if !ok || assignment.Tok != token.DEFINE && name.Name != "err" && name.Name != "_" {
			return false
		}
		names = append(names, name.Name)
	}
	return slices.ContainsFunc(tested, func(condition ast.Node) bool {
		for node := range ast.Preorder(condition) {
			if name, ok := node.(*ast.Ident); ok && slices.Contains(names, name.Name) {
				return true
			}
		}
		return false
	})
}
