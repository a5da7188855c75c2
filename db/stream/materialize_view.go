package stream

import (
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/types"
)

// viewRows materializes a relation, whose changes in one checkpoint have no bound: a statement may
// write millions of rows, or one row of a join meet as many. It gathers them, and at the flush gives
// them to the operator that stores the relation's form of rows. It has no state of its own.
//
// If they are too many for memory they go to the Overflow, in partitions that share no stored key.
// The flush then applies and uploads a few partitions at a time.
//
// Example, in which a row comes and goes within one checkpoint:
//
//	CREATE TABLE sales (item text)
//	CREATE MATERIALIZED VIEW sold AS SELECT item FROM sales
//
//	sales +(lamp) +(desk); sales -(desk)  =>  +(lamp)
type viewRows struct {
	writer relationWriter
	// form is an appendedRows, a countedRows, a keyedRows or a tableRows.
	form operator
	// pending tags each chunk with the watermark of a table WITH TTL.
	pending *spill.Partitions
	// appliedBytes is the cost of the changes that the form has been given since its last flush.
	appliedBytes int64
}

// newViewRows takes the columns on which two changes must agree to affect each other.
func newViewRows(m relationWriter, form operator, key []int) *viewRows {
	return &viewRows{writer: m, form: form, pending: spill.NewPartitions(key, m.ctx.host.ChunkRows(), m.ctx.host.Overflow())}
}

// applyCost estimates the memory that it takes to store, log and upload some rows.
func applyCost(rows, bytes int64) int64 { return 3*bytes + 160*rows }

func (v *viewRows) fits(bytes int64) bool {
	return v.writer.ctx.host.Overflow().Fits(v.writer.ctx.node.ID, bytes)
}

func (v *viewRows) push(_ int, c *types.Chunk) error {
	if err := v.writer.ttl.sweep(c.Rows); err != nil {
		return err
	}
	v.pending.Add(v.writer.format.Widen(c), v.writer.ttl.watermark())
	if v.fits(applyCost(v.pending.InMemory())) {
		return nil
	}
	return v.pending.Spill()
}

func (v *viewRows) flush() error {
	if v.pending.Spilled() {
		if err := v.pending.Spill(); err != nil {
			return err
		}
	}
	if err := v.pending.TakeAll(v.apply, v.uploadIfFull); err != nil {
		return err
	}
	v.appliedBytes = 0
	return v.flushForm()
}

func (v *viewRows) apply(piece spill.Piece) error {
	c := piece.Chunk
	if ttl := v.writer.ttl; ttl != nil {
		ttl.writtenAt = piece.Tag
	}
	if err := v.form.push(0, c); err != nil {
		return err
	}
	v.appliedBytes += applyCost(int64(c.Rows), int64(c.SizeBytes()))
	if _, appends := v.form.(*appendedRows); appends && v.pending.Spilled() {
		return v.uploadIfFull()
	}
	return nil
}

// uploadIfFull is called only where no later change can cancel an earlier one.
func (v *viewRows) uploadIfFull() error {
	if v.appliedBytes == 0 || v.fits(v.appliedBytes) {
		return v.writer.ctx.interrupted()
	}
	v.appliedBytes = 0
	if err := v.flushForm(); err != nil {
		return err
	}
	if err := v.writer.ctx.stage.upload(0); err != nil {
		return err
	}
	v.shrink(1)
	return nil
}

func (v *viewRows) flushForm() error {
	if form, ok := v.form.(stateful); ok {
		return form.flush()
	}
	return nil
}

func (v *viewRows) shrink(share float64) {
	if form, ok := v.form.(stateful); ok {
		form.shrink(share)
	}
}

func (v *viewRows) memoryBytes() int64 {
	bytes := Weight(v.pending.InMemory())
	if form, ok := v.form.(stateful); ok {
		bytes += form.memoryBytes()
	}
	return bytes
}
