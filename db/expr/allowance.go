package expr

import (
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// maxHeldBytes bounds the computed values that are kept while others are computed.
const maxHeldBytes = MaxVectorBytes

var errHeldTooMuch = sqlerr.New(sqlerr.ProgramLimitExceeded, "computed values are too large").
	WithDetail("The arguments of a function, or the columns of a batch of rows, may take %d MiB together.", maxHeldBytes>>20)

// An Allowance bounds the memory of several results that are held at once, such as the columns of a
// projection. The zero value has spent nothing.
type Allowance struct{ spentBytes int }

// Spend counts bytes against the allowance, and fails once it is exceeded.
func (a *Allowance) Spend(bytes int) error {
	a.spentBytes += bytes
	if a.spentBytes > maxHeldBytes {
		return errHeldTooMuch
	}
	return nil
}

// hold counts the result of a node. A column of the input takes no new memory, so it is free.
func (in *input) hold(n node, v *types.Vector) error {
	if _, existing := n.(columnNode); existing {
		return nil
	}
	if err := in.held.Spend(len(v.Data)); err != nil {
		return err
	}
	return in.usage.need(in.held.spentBytes)
}
