package conventions

import (
	"go/types"
	"testing"
)

// mostMethods is about as many as a reader can keep apart.
const mostMethods = 50

// The parser, binder and planner are exempt: they have a method for each rule of SQL's grammar.
func TestNoTypeHasTooManyMethods(t *testing.T) {
	for _, p := range load(t) {
		if within(folder(p), "db/sql") {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			declared, ok := p.Types.Scope().Lookup(name).(*types.TypeName)
			if !ok || declared.IsAlias() {
				continue
			}
			if count := methodsInReach(declared.Type(), p.Types); count > mostMethods {
				t.Errorf("%s.%s has %d methods, embedded ones included: split it into parts that own their fields", folder(p), name, count)
			}
		}
	}
}

// methodsInReach counts the methods that a package can call on a type.
func methodsInReach(of types.Type, from *types.Package) (count int) {
	if !types.IsInterface(of) {
		of = types.NewPointer(of)
	}
	for method := range types.NewMethodSet(of).Methods() {
		if method.Obj().Exported() || method.Obj().Pkg() == from {
			count++
		}
	}
	return count
}
