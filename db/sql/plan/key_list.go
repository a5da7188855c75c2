package plan

import (
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

const keyListName = "each"

// KeyList returns an element for the Prefix of a scan's only range, which stands for each of many values of a key
// column in turn. An item is a value or an array of them. They may repeat, and an integer may be of another width.
//
// A scan that finds them too many may ignore this element and all that follows it in the range.
func KeyList(key types.Type, items ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Name: keyListName, Type: key, Args: items}
}

// IsKeyList reports whether an element of a Prefix is from KeyList. Its Args are then the items.
func IsKeyList(e *expr.Expr) bool { return e.IsCall(keyListName) }
