package plan

import (
	"reflect"

	"github.com/freshet-db/freshet/db/expr"
)

// Exprs returns every expression of a node, leaving out its inputs'. It finds them by their type,
// so that a new operator or field cannot be forgotten.
func (n *Node) Exprs() (found []*expr.Expr) {
	var search func(v reflect.Value)
	search = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if e, ok := reflect.TypeAssert[*expr.Expr](v); ok && e != nil {
				found = append(found, e)
			} else if !ok {
				search(v.Elem())
			}
		case reflect.Struct:
			for _, field := range v.Fields() {
				search(field)
			}
		case reflect.Slice:
			for i := range v.Len() {
				search(v.Index(i))
			}
		}
	}
	alone := *n
	alone.Inputs = nil
	search(reflect.ValueOf(alone))
	return found
}

// Calls returns the aggregate and window functions that a node calls.
func (n *Node) Calls() (calls []AggregateCall) {
	if n.Aggregate != nil {
		return n.Aggregate.Calls
	}
	if n.Window != nil {
		for _, call := range n.Window.Calls {
			calls = append(calls, call.AggregateCall)
		}
	}
	return calls
}
