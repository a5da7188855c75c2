package batch

import (
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// A join whose right input fits in memory tells the scan under its left input which keys can match. So a few rows
// that are joined to a large table by its key, as in UPDATE ... FROM, MERGE or IN (SELECT ...), cost a lookup each.

// KeyedInputs are Inputs that can find a relation's rows by their keys.
type KeyedInputs interface {
	// ScanKeys is Scan, but may leave out the rows whose values in some of the node's columns are not a row of keys.
	// Those may repeat, a NULL among them matches nothing, and an integer may be of another width.
	ScanKeys(n *plan.Node, columns []int, keys *types.Chunk) (types.Reader, error)
}

// A Lookup says that a join needs only those rows of a scan that match a row of its right input.
type Lookup struct {
	Scan *plan.Node
	// Columns of the scan's output must equal the columns Keys of the right input.
	Columns, Keys []int
}

// LookupOf returns the Lookup of a node, or nil if it has none.
func LookupOf(n *plan.Node) *Lookup {
	if n.Join == nil || !slices.Contains([]plan.JoinKind{plan.Inner, plan.Right, plan.Semi}, n.Join.Kind) {
		return nil
	}
	l := new(Lookup)
	for _, key := range n.Join.Keys {
		scan, column := scannedAs(n.Inputs[0], key.Left)
		if scan != nil && !key.NullSafe && isComparable(scan.Types[column], n.Inputs[1].Types[key.Right]) {
			l.Scan = scan
			l.Columns = append(l.Columns, column)
			l.Keys = append(l.Keys, key.Right)
		}
	}
	if l.Scan == nil {
		return nil
	}
	return l
}

// scannedAs follows a column down through filters and projections to a scan of a whole relation. The node is nil
// if it does not come from one.
func scannedAs(n *plan.Node, column int) (*plan.Node, int) {
	switch {
	case n.Scan != nil && n.Scan.Ranges == nil:
		return n, column
	case n.Filter != nil && !needsEveryRow(n.Filter.Condition):
		return scannedAs(n.Inputs[0], column)
	case n.Project != nil && !slices.ContainsFunc(n.Project.Exprs, needsEveryRow):
		e := n.Project.Exprs[column]
		if e.Op == expr.OpCast && keepsValue(e.Args[0].Type, e.Type) {
			e = e.Args[0]
		}
		if e.Op == expr.OpColumn {
			return scannedAs(n.Inputs[0], e.Index)
		}
	}
	return nil, 0
}

// needsEveryRow reports whether evaluating an expression on fewer rows could hide an error or an effect.
func needsEveryRow(e *expr.Expr) bool { return e.CanFail() || e.Volatility() == expr.Volatile }

func isPlainInteger(t types.Type) bool {
	return t.Equal(types.Int16) || t.Equal(types.Int32) || t.Equal(types.Int64)
}

// keepsValue reports whether a cast neither fails nor changes anything.
func keepsValue(from, to types.Type) bool {
	return isPlainInteger(from) && isPlainInteger(to) && from.Kind <= to.Kind
}

func isComparable(a, b types.Type) bool {
	return a.SameValues(b) || isPlainInteger(a) && isPlainInteger(b)
}

// wantedKeys is a Lookup with the rows of the right input.
type wantedKeys struct {
	*Lookup
	keys *types.Chunk
}

// leftInputFor opens a join's left input, given all of its right.
func (o *operator) leftInputFor(right *types.Chunk) types.Reader {
	left := o.query.open(o.node.Inputs[0])
	o.opened = append(o.opened, left)
	if l := LookupOf(o.node); l != nil {
		left.wanted = &wantedKeys{l, right.Project(l.Keys)}
	}
	return left
}

// openScan opens a Scan, Source or Exchange node.
func (o *operator) openScan() (types.Reader, error) {
	if keyed, ok := o.query.inputs.(KeyedInputs); ok && o.wanted != nil && o.wanted.Scan == o.node {
		return keyed.ScanKeys(o.node, o.wanted.Columns, o.wanted.keys)
	}
	return o.query.inputs.Scan(o.node)
}

// minHashedItems is the length from which a list is worth turning into constants.
const minHashedItems = 16

// withConstantLists replaces the parameters of long IN lists and of = ANY by their values. A row is then looked up
// in a set, where it would be compared with each.
func withConstantLists(condition *expr.Expr, params []types.Datum) *expr.Expr {
	if len(params) == 0 {
		return condition
	}
	return condition.Rewrite(func(e *expr.Expr) *expr.Expr {
		var items []*expr.Expr
		switch {
		case e.Op == expr.OpIn && len(e.Args) > minHashedItems:
			for _, item := range e.Args[1:] {
				if item.Op == expr.OpParam {
					item = expr.Const(params[item.Index], item.Type)
				}
				items = append(items, item)
			}
		case e.IsCall("any =") && e.Args[1].Op == expr.OpParam && !params[e.Args[1].Index].Null:
			array := e.Args[1]
			elem, _ := array.Type.Base()
			for _, value := range types.AppendLeaves(nil, array.Type, params[array.Index].Bytes) {
				items = append(items, expr.Const(value, elem))
			}
		}
		if len(items) < minHashedItems {
			return e
		}
		return &expr.Expr{Op: expr.OpIn, Type: types.Bool, Args: append(e.Args[:1:1], items...)}
	})
}
