package storage

import (
	"bytes"
	"slices"
)

// An SST under one keptShare-th of Options.SSTBytes is always merged, so that small ones do not pile up.
const keptShare = 64

// divide returns, in order, the SSTs of a compaction that can go to its output as they are, and the runs
// without those. Such an SST overlaps no other, and has nothing to drop. A load in the order of its keys
// is thus written only once.
func (c *Compaction) divide(leastBytes int64) (kept []SST, rest []*Run) {
	if !c.MayKeep || c.ExpireBefore != 0 || c.NeededFrom != nil {
		return nil, c.Inputs
	}
	for _, run := range c.Inputs {
		var merged []SST
		for _, sst := range run.SSTs {
			overlaps := func(other *Run) bool {
				i := other.find(sst.Smallest)
				return other != run && i < len(other.SSTs) && bytes.Compare(other.SSTs[i].Smallest, sst.Largest) <= 0
			}
			worthKeeping := sst.Blob.Object != "" && sst.Blob.Size >= leastBytes && sst.Deletions+sst.Superseded == 0
			if worthKeeping && !slices.ContainsFunc(c.Inputs, overlaps) {
				kept = append(kept, sst)
			} else {
				merged = append(merged, sst)
			}
		}
		if merged != nil {
			rest = append(rest, &Run{SSTs: merged})
		}
	}
	slices.SortFunc(kept, func(a, b SST) int { return bytes.Compare(a.Smallest, b.Smallest) })
	return kept, rest
}

// keepBefore adds to the output the kept SSTs that come before a key.
func (o *compactionOutput) keepBefore(key []byte) error {
	for len(o.kept) > 0 && bytes.Compare(o.kept[0].Smallest, key) < 0 {
		if err := o.uploadSST(); err != nil {
			return err
		}
		o.writer.ssts = append(o.writer.ssts, o.kept[0])
		o.kept = o.kept[1:]
	}
	return nil
}
