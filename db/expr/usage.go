package expr

// What an evaluation may use: memory from the process's budget, and time between looks for a cancellation.
// Running short of either ends the whole evaluation. It never fails a row, since a view's contents
// would then depend on what else the process was doing.

import (
	"bytes"

	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/textsize"
)

const (
	// maxUncountedBytes is the most that an evaluation holds without asking the budget.
	maxUncountedBytes = 256 << 10
	// maxWideBytes is the most that one vector may take before its rows are computed in pieces.
	maxWideBytes = 2 * types.ChunkBytes
	// stepsBetweenChecks is how much work may pass before a cancellation is noticed. A step takes a few
	// nanoseconds, as looking at one byte does.
	stepsBetweenChecks = 1 << 20
	// ValueScratchBytes is about what one member of an array or JSON value takes once it is unpacked.
	ValueScratchBytes = 96
)

// usage counts what one evaluation has used.
type usage struct {
	ctx  *Context
	held memory.Account
	// uncountedBytes and wideBytes are their maximums, or less in a small budget.
	uncountedBytes, wideBytes int
	// maySplit says that the evaluation can be given up, and done again on fewer rows.
	maySplit bool
	steps    int
}

// begin starts an evaluation of a whole chunk. The caller must call end.
func (u *usage) begin(ctx *Context, c *types.Chunk, maySplit bool) input {
	in := wholeChunk(ctx, c)
	in.usage = u
	u.ctx = in.ctx
	u.held = in.ctx.Memory.Open()
	u.maySplit = maySplit
	u.uncountedBytes, u.wideBytes = maxUncountedBytes, maxWideBytes
	if pool := in.ctx.Memory; pool != nil {
		u.uncountedBytes = min(maxUncountedBytes, int(pool.ShareBytes()/256))
		u.wideBytes = min(maxWideBytes, int(pool.ShareBytes()/16))
	}
	return in
}

func (u *usage) end() {
	u.held.Close()
	u.ctx = nil
}

// need makes sure that the evaluation may hold so many bytes in all.
func (u *usage) need(bytes int) error {
	if bytes <= u.uncountedBytes || int64(bytes) <= u.held.Bytes() {
		return nil
	}
	if u.ctx.wantedBytes > 0 && bytes > maxFoldScratchBytes {
		return errTooLongToFold
	}
	return u.held.Resize(int64(bytes+bytes/16), "computed values")
}

// needVector is need for a vector of so many rows that is being built beside what is held. Building it takes
// up to twice its size, since it is copied as it grows.
func (u *usage) needVector(held Allowance, rows, bytes int) error {
	switch {
	case bytes > MaxVectorBytes:
		return ErrTooLarge
	case bytes > u.wideBytes && rows > 1 && u.maySplit:
		return errTooWide
	}
	return u.need(held.spentBytes + 2*bytes)
}

// work counts steps, and now and then looks for a cancellation.
func (u *usage) work(steps int) error {
	u.steps += steps
	if u.steps < stepsBetweenChecks {
		return nil
	}
	u.steps = 0
	return u.ctx.interrupted()
}

// unwinding is the panic with which Work and Scratch leave a kernel. The reason is in CallSite.aborted.
type unwinding struct{}

// Work counts steps that a function is about to take, or has just taken. A function that can take long on one
// row calls it as it goes. If the statement has been cancelled it does not return, but ends the evaluation.
func (c *CallSite) Work(steps int) { c.unwindFor(c.usage.work(steps)) }

// Scratch reserves the memory in which a function works on one row, before it is allocated. If there is
// none to be had it does not return, but ends the evaluation.
func (c *CallSite) Scratch(bytes int) {
	c.unwindFor(c.usage.need(c.held.spentBytes + 2*len(c.Out.Data) + bytes))
}

// ScratchForText is Scratch for writing the text of a row's arguments, from the first on.
func (c *CallSite) ScratchForText(form textsize.Form, args ...types.Datum) {
	size := 0
	for i, arg := range args {
		size += textsize.Of(form, c.ArgType(i), arg)
	}
	c.Scratch(2 * min(size, MaxVectorBytes))
}

func (c *CallSite) unwindFor(err error) {
	if c.Abort(err) != nil {
		panic(unwinding{})
	}
}

// run calls f, and returns early if that is ended by Work or Scratch.
func (c *CallSite) run(f Kernel) {
	defer func() {
		if c.aborted == nil {
			return
		}
		if r := recover(); r != nil && r != (unwinding{}) {
			panic(r)
		}
	}()
	f(c)
}

// endsEvaluation reports whether an error, which a row has met, is not the row's own fault.
func (c *CallSite) endsEvaluation(err *sqlerr.Error) bool {
	return err.Code == sqlerr.OutOfMemory || c.Context.interrupted() != nil
}

// checkGrowth is called whenever the result has outgrown checkedBytes.
func (c *CallSite) checkGrowth() {
	size := len(c.Out.Data)
	c.checkedBytes = min(size+size/16, MaxVectorBytes)
	_ = c.Abort(c.usage.needVector(c.held, c.Rows, size))
}

// poll is called between rows. It looks for a cancellation, and counts long numerics, which lie outside their vector.
func (c *CallSite) poll() {
	c.aborted = c.Context.interrupted()
	if numbers := c.Out.Decimals; len(numbers) > 0 && c.aborted == nil {
		c.aborted = c.usage.needVector(c.held, c.Rows, len(numbers)*numbers[len(numbers)-1].HeapBytes())
	}
}

// admit prepares a call whose arguments have been evaluated. Most functions return about as much as they are given,
// so for large arguments it reserves that much. Those that can return far more call Reserve.
func (c *CallSite) admit(in input) error {
	const largeValueBytes = 4 << 10
	c.checkedBytes = in.usage.uncountedBytes / 2
	c.pollMask = rowsBetweenChecks - 1
	argumentBytes := 0
	for _, arg := range c.Args {
		argumentBytes += len(arg.Data)
		if len(arg.Data) > largeValueBytes*(arg.Mask&(c.Rows-1)+1) || len(arg.Decimals) > 0 && arg.Decimals[0].HeapBytes() > largeValueBytes {
			c.pollMask = 0
		}
	}
	if in.ctx.wantedBytes > 0 { // Fold counts the looks, and only work that is reported should use them up
		c.pollMask = -1
	}
	if err := in.usage.work(c.Rows + argumentBytes); err != nil {
		return err
	}
	if argumentBytes <= in.usage.uncountedBytes/2 || c.Expr.Type.Layout() != types.LayoutBytes {
		return nil
	}
	scratch := 0
	for _, arg := range c.Args {
		scratch += 2 * arg.WidestValue()
	}
	if c.Expr.Op == OpCast {
		scratch += castScratchBytes(c.Args[0].Vector, c.Expr.Type)
	}
	return in.usage.need(c.held.spentBytes + scratch)
}

// castScratchBytes returns the most that a cast needs for unpacking the members of one value.
func castScratchBytes(from *types.Vector, to types.Type) int {
	members := 0
	for row := range len(from.Offsets) - 1 {
		value := from.Bytes(row)
		switch {
		case from.Type.Kind == types.KindArray && to.Kind == types.KindArray:
			members = max(members, types.MemberCount(value))
		case from.Type.ComparesAsBytes() && (to.Kind == types.KindArray || to.Kind == types.KindJsonb):
			members = max(members, bytes.Count(value, []byte(",")))
		}
	}
	return members * ValueScratchBytes
}

// Leaves returns the innermost elements of an array of any dimensions, once it has reserved room for them.
func (c *CallSite) Leaves(t types.Type, array []byte) []types.Datum {
	count := CountLeaves(t, array)
	c.Scratch(ValueScratchBytes * count)
	return types.AppendLeaves(make([]types.Datum, 0, count), t, array)
}

// CountLeaves returns the number of an array's innermost elements.
func CountLeaves(t types.Type, array []byte) (count int) {
	if !t.IsNested() {
		return types.MemberCount(array)
	}
	for _, row := range types.Members(t, array) {
		count += CountLeaves(*t.Elem, row.Bytes)
	}
	return count
}
