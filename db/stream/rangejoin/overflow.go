package rangejoin

// One batch may change more rows than fit in memory, as when a single interval gives every point its first
// match. So the join offers to be flushed in the middle of a batch. Such a flush only writes what is dirty,
// and the shrink after it only evicts pages: ids and cursors stay valid, and the batch goes on.

// changedRowBytes is about what a changed row takes until it is uploaded, beside its own bytes.
const changedRowBytes = 128

// unflushed tracks what a batch has added to memory since it began, or was last flushed.
type unflushed struct {
	// baseBytes was the join's memory then, and changedBytes is the weight of the rows changed since.
	baseBytes, changedBytes int64
}

func (u *unflushed) noteChanged(row []byte) { u.changedBytes += changedRowBytes + int64(len(row)) }

// offerFlush does nothing if rows expire: a flush would drop those that the rest of the batch has yet to meet.
func (j *Join) offerFlush() error {
	if j.Expiries[0] != nil || j.Expiries[1] != nil {
		return nil
	}
	return j.FlushUnlessFits(max(j.applying.changedBytes, j.MemoryBytes()-j.applying.baseBytes))
}
