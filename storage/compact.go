package storage

import (
	"bytes"
	"slices"
)

// entriesPerInterruptCheck is how often a compaction asks whether to stop.
const entriesPerInterruptCheck = 1024

// Compacted is the result of a Compaction.
type Compacted struct {
	Inputs []RunID `cbor:"1,keyasint"`
	Output []SST   `cbor:"2,keyasint,omitempty"`
	// Floor is the oldest epoch at which the output reads as the inputs did.
	Floor Epoch `cbor:"3,keyasint,omitempty"`
	// Spared has the older epochs at which it does too.
	Spared []Epoch `cbor:"4,keyasint,omitempty"`
}

// RunID identifies a run. The serial alone would not do: a tree that was emptied counts from 1 again.
type RunID struct {
	_        struct{} `cbor:",toarray"`
	Serial   uint64   `cbor:"Serial"`
	Epoch    Epoch    `cbor:"Epoch"`
	Checksum uint64   `cbor:"Checksum"`
}

func (r *Run) id() RunID {
	return RunID{Serial: r.Serial, Epoch: r.SSTs[0].MaxEpoch, Checksum: r.SSTs[0].Blob.Checksum}
}

// Blobs visits everything that the compaction wrote.
func (r *Compacted) Blobs(visit func(Blob)) { visitBlobs([]*Run{{SSTs: r.Output}}, visit) }

// Apply returns the tree with a compaction's output in place of its inputs.
// If they are no longer all there, it returns t and false.
func (t *Tree) Apply(r *Compacted) (*Tree, bool) {
	next := t.value()
	same := func(run *Run, id RunID) bool { return run.id() == id }
	from := slices.IndexFunc(next.Stack, func(run *Run) bool { return same(run, r.Inputs[0]) })
	to := from + len(r.Inputs)
	if from < 0 || to > len(next.Stack) || !slices.EqualFunc(next.Stack[from:to], r.Inputs, same) {
		return t, false
	}
	var output []*Run
	if len(r.Output) > 0 {
		next.Serial++
		output = []*Run{{Serial: next.Serial, SSTs: r.Output}}
		output[0].Shrunk = 10*measure(output...).entries <= 9*measure(next.Stack[from:to]...).entries
		if to == len(next.Stack) {
			output[0].Spared = r.Spared
		}
	}
	next.Stack = slices.Concat(next.Stack[:from], output, next.Stack[to:])
	return next.Without(spansAround(r.Spared, r.Floor)...), true
}

// Compact carries out a compaction, holding one output SST in memory at a time. Each becomes an
// object of its own. It stops with the error that interrupted returns, if that is not nil.
func (s *Store) Compact(c *Compaction, newObjectName func() string, interrupted func() error) (*Compacted, error) {
	kept, merged := c.divide(int64(s.options.SSTBytes / keptShare))
	out := compactionOutput{store: s, plan: c, kept: kept, newObjectName: newObjectName}
	defer out.writer.abandon()
	m := newMerger(s, merged, MaxEpoch, accessOnce)
	defer m.close()
	if err := m.seek(nil, false); err != nil {
		return nil, err
	}
	for count := 0; ; count++ {
		if count%entriesPerInterruptCheck == 0 && interrupted != nil {
			if err := interrupted(); err != nil {
				return nil, err
			}
		}
		e, err := m.peek(nil)
		if err != nil {
			return nil, err
		} else if e == nil {
			return out.finish()
		}
		if err := out.offer(*e); err != nil {
			return nil, err
		}
		if err := m.next(); err != nil {
			return nil, err
		}
	}
}

// compactionOutput decides which of the merged entries survive, and writes them.
type compactionOutput struct {
	store         *Store
	plan          *Compaction
	newObjectName func() string
	writer        runWriter
	// kept has the SSTs that have yet to join the output unchanged.
	kept []SST

	// key is that of the last entry offered, if started.
	key     []byte
	started bool
	// hiddenFrom says which further versions of key no read can see: those at or after this epoch. It is 0
	// once all older ones are hidden.
	hiddenFrom Epoch
	// deletion, if deleted is set, is one of key that is written only if an older version turns out to be.
	deletion entry
}

// offer takes the merged entries in order, and writes those that a read at or after the horizon could see.
// With a horizon of 10 and versions at 14, 12, 9 and 4, it keeps 14, 12 and 9. If 9 is a deletion and no run
// lies below, that goes too. If epoch 5 is spared, it keeps all four.
func (o *compactionOutput) offer(e entry) error {
	if !o.started || !bytes.Equal(e.key, o.key) {
		o.key = append(o.key[:0], e.key...)
		o.started = true
		o.hiddenFrom = MaxEpoch + 1
		o.deletion = entry{}
		if err := o.keepBefore(e.key); err != nil {
			return err
		}
		if o.writer.full() {
			if err := o.uploadSST(); err != nil {
				return err
			}
		}
	}
	if e.epoch >= o.hiddenFrom {
		return nil
	}
	o.hiddenFrom = e.epoch
	if o.plan.expires(&e) {
		// It becomes a deletion. Just dropping it would uncover an older version in a run below.
		e.value, e.deleted = nil, true
		o.hiddenFrom = 0
	} else if e.epoch <= o.plan.Horizon {
		o.hiddenFrom = o.plan.sparedEnd(e.epoch)
	}
	if e.deleted && o.plan.Bottom && (o.hiddenFrom == 0 || e.epoch <= o.plan.Horizon) {
		o.deletion = entry{key: o.key, epoch: e.epoch, deleted: true}
		return nil
	}
	if deletion := o.deletion; deletion.deleted {
		o.deletion = entry{}
		if err := o.write(deletion); err != nil {
			return err
		}
	}
	return o.write(e)
}

// sparedEnd returns the epoch after the last spared one that is below the given one, or 0 if none is.
func (c *Compaction) sparedEnd(below Epoch) Epoch {
	if n, _ := slices.BinarySearch(c.Spared, below); n > 0 {
		return c.Spared[n-1] + 1
	}
	return 0
}

func (o *compactionOutput) write(e entry) error {
	if o.writer.upload == nil {
		o.writer.upload = o.store.NewUpload(o.newObjectName())
		if o.plan.Spill || len(o.writer.ssts) > 0 {
			o.writer.upload.inlineBudget = 0
		}
	}
	return o.writer.add(&e)
}

func (o *compactionOutput) uploadSST() error {
	if err := o.writer.endSST(); err != nil || o.writer.upload == nil {
		return err
	}
	upload := o.writer.upload
	o.writer.upload = nil
	return upload.Finish()
}

func (o *compactionOutput) finish() (*Compacted, error) {
	if err := o.uploadSST(); err != nil {
		return nil, err
	}
	result := &Compacted{Output: append(o.writer.ssts, o.kept...), Floor: min(o.plan.Horizon, measure(o.plan.Inputs...).maxEpoch)}
	result.Spared = epochsBelow(o.plan.Spared, result.Floor)
	for _, run := range o.plan.Inputs {
		result.Inputs = append(result.Inputs, run.id())
	}
	return result, nil
}
