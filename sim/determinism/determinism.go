// Package determinism is the static check that keeps a seed replayable. In the code that runs inside
// the simulator it bars whatever the seed does not own: Go's scheduler, the real clock, global
// randomness and the order of a map.
//
// A loop over a map whose order cannot matter says so on its first line:
//
//	for key := range m { //determinism:unordered the keys are sorted below
package determinism

import (
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// Analyzer reports the barred constructs.
var Analyzer = &analysis.Analyzer{
	Name: "determinism",
	Doc:  "bar the constructs that keep a simulation from replaying",
	Run:  run,
}

const (
	module   = "github.com/freshet-db/freshet/"
	exemptBy = "//determinism:unordered "
)

// simulated are the top-level folders whose code runs in the simulator.
var simulated = []string{"db", "pgserver", "sim", "storage"}

// adapters are the files and folders that stand between that code and the real world.
var adapters = []string{
	"db/connector/live/",
	"db/env/real.go",
	"db/frontend/webhook/handler.go",
	"db/node/httpserver/",
	"db/node/machine/",
	"sim/mutants/main.go",
	"sim/world/teardown.go",
	"storage/cloud/",
	"storage/directory.go",
	"storage/diskcache/folder.go",
}

// isAdapter reports whether a file is among the adapters, or in the live folder of any connector.
func isAdapter(name string) bool {
	live, _ := path.Match("db/connector/*/live/*", name) // the pattern is well formed
	return live || slices.ContainsFunc(adapters, func(adapter string) bool { return strings.HasPrefix(name, adapter) })
}

// A ban bars members of a package: those listed, or with allBut every function that is not.
type ban struct {
	members []string
	allBut  bool
	advice  string
}

var bans = map[string]ban{
	"time":         {strings.Fields("Now Since Until Sleep After AfterFunc Tick NewTimer NewTicker"), false, "use the clocks of env.Env"},
	"context":      {strings.Fields("Background"), true, "use env.Cancel"},
	"math/rand":    {strings.Fields("New NewSource NewZipf"), true, "use env.Env.Random"},
	"math/rand/v2": {strings.Fields("New NewPCG NewChaCha8 NewZipf"), true, "use env.Env.Random"},
	"crypto/rand":  {strings.Fields("Read Reader Int Prime Text"), false, "use env.Env.Random"},
	"hash/maphash": {strings.Fields("Hash Seed MakeSeed"), false, "use a hash with a fixed seed"},
	"sync":         {strings.Fields("WaitGroup Cond NewCond"), false, "block only through env"},
	"net":          {strings.Fields("Dial DialTimeout Dialer Listen ListenConfig Pipe"), false, "use the network of env.Env"},
	"runtime":      {strings.Fields("GOMAXPROCS NumCPU ReadMemStats Gosched"), false, "take the figure from the configuration"},
}

// unordered are the functions that yield a map's contents in its own order.
var unordered = []string{
	"maps.All", "maps.Keys", "maps.Values", "(*sync.Map).Range", "(reflect.Value).MapKeys", "(reflect.Value).MapRange",
}

var sorting = []string{"slices.Sorted", "slices.SortedFunc"}

func run(pass *analysis.Pass) (any, error) {
	folder, inModule := strings.CutPrefix(pass.Pkg.Path(), module)
	if top, _, _ := strings.Cut(folder, "/"); !inModule || !slices.Contains(simulated, top) || strings.HasSuffix(folder, ".test") {
		return nil, nil
	}
	for _, file := range pass.Files {
		name := path.Join(folder, filepath.Base(pass.Fset.File(file.Pos()).Name()))
		if !isAdapter(name) && !strings.HasSuffix(name, "_test.go") {
			c := checker{Pass: pass, file: file, sorted: map[ast.Expr]bool{}}
			ast.Inspect(file, c.visit)
		}
	}
	return nil, nil
}

type checker struct {
	*analysis.Pass
	file   *ast.File
	sorted map[ast.Expr]bool // the arguments of sorting functions
}

func (c checker) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.GoStmt:
		c.Reportf(n.Pos(), "go statement: use env.Env.Go")
	case *ast.SelectStmt:
		c.Reportf(n.Pos(), "select statement: use env.WaitAny")
	case *ast.ChanType, *ast.SendStmt:
		c.reportChannel(n)
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			c.reportChannel(n)
		}
	case *ast.RangeStmt:
		c.checkRange(n, c.TypesInfo.TypeOf(n.X))
	case *ast.CallExpr:
		c.checkCall(n)
	case *ast.Ident:
		c.checkUse(n)
	}
	return true
}

func (c checker) reportChannel(n ast.Node) {
	c.Reportf(n.Pos(), "channel: use env.Mailbox or env.Promise")
}

func (c checker) checkRange(loop *ast.RangeStmt, over types.Type) {
	switch t := over.Underlying().(type) {
	case *types.Chan:
		c.reportChannel(loop)
	case *types.Map:
		c.reportUnordered(loop, "range over a map")
	case *types.Interface: // a type parameter's constraint
		for embedded := range t.EmbeddedTypes() {
			c.checkRange(loop, embedded)
		}
	case *types.Union:
		c.checkRange(loop, t.Term(0).Type())
	}
}

func (c checker) checkCall(call *ast.CallExpr) {
	selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if !ok {
		return
	}
	switch callee, ok := c.TypesInfo.Uses[selector.Sel].(*types.Func); {
	case !ok:
	case slices.Contains(sorting, callee.FullName()):
		c.sorted[call.Args[0]] = true
	case slices.Contains(unordered, callee.FullName()) && !c.sorted[call]:
		c.reportUnordered(call, callee.FullName())
	}
}

func (c checker) checkUse(name *ast.Ident) {
	object := c.TypesInfo.Uses[name]
	if object == nil || object.Pkg() == nil || object.Parent() != object.Pkg().Scope() {
		return
	}
	b := bans[object.Pkg().Path()]
	barred := slices.Contains(b.members, object.Name())
	if b.allBut {
		_, isFunction := object.(*types.Func)
		barred = isFunction && !barred
	}
	if barred {
		c.Reportf(name.Pos(), "%s.%s: %s", object.Pkg().Name(), object.Name(), b.advice)
	}
}

func (c checker) reportUnordered(n ast.Node, what string) {
	line := c.Fset.Position(n.Pos()).Line
	for _, group := range c.file.Comments {
		for _, comment := range group.List {
			reason, exempts := strings.CutPrefix(comment.Text, exemptBy)
			if exempts && strings.TrimSpace(reason) != "" && c.Fset.Position(comment.Pos()).Line == line {
				return
			}
		}
	}
	c.Reportf(n.Pos(), "%s has no fixed order: sort the keys, or add %s<reason>", what, exemptBy)
}
