package plan

import "github.com/freshet-db/freshet/db/expr"

// Bound says how to compute the least value that a column can have in later changes.
type Bound struct {
	Column int `cbor:"Column"`
	// Least holds expressions that never decrease, each over one column of the node's inputs, laid
	// side by side. The bound is the least of them at those columns' watermarks. A leaf has none.
	Least []*expr.Expr `cbor:"Least,omitempty"`
}

// Expiry says that an operator may forget an input's rows, or their groups, once Column of that
// input is below the bound: no later change can touch them.
type Expiry struct {
	Input int `cbor:"Input"`
	Bound
}

// Hold keeps back changes until the watermark of column Time has passed them, and then emits
// their sum as inserts.
type Hold struct {
	Time int `cbor:"Time"`
	// Distribution lists the columns whose hash is a row's vnode.
	Distribution []int `cbor:"Distribution,omitempty"`
}

// Sessions cuts each partition into runs of rows whose times are less than Gap apart. Once the
// watermark has closed a run, it yields the rows, each followed by the time of the run's last.
type Sessions struct {
	PartitionBy []int `cbor:"PartitionBy,omitempty"`
	Time        int   `cbor:"Time"`
	Gap         int64 `cbor:"Gap"`
	// Distribution is as in TopN.
	Distribution []int `cbor:"Distribution,omitempty"`
}
