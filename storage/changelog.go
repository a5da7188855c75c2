package storage

import (
	"fmt"
	"slices"
	"sort"
)

// packThreshold is the total size of inline parts from which a change log moves them into an object.
const packThreshold = 256 << 10

// ChangeLog lists what changed in a relation at each epoch. It is immutable, and nil is empty. Its fields are
// exported only to be encoded.
//
// Versions of a log share memory, as slices do. A second Append to one version overwrites the result of the
// first, which must no longer be in use.
type ChangeLog struct {
	Changes []Change `cbor:"1,keyasint,omitempty"` // by rising epoch
	Inline  int64    `cbor:"2,keyasint,omitempty"`
}

// Change is one epoch of a ChangeLog, with a part from each actor that wrote.
type Change struct {
	_     struct{} `cbor:",toarray"`
	Epoch Epoch    `cbor:"Epoch"`
	Parts []Blob   `cbor:"Parts"`
}

// Append returns the log with a further, later epoch. The caller must not change parts afterwards.
func (l *ChangeLog) Append(epoch Epoch, parts []Blob) *ChangeLog {
	changes := l.changes()
	if n := len(changes); n > 0 && changes[n-1].Epoch >= epoch {
		panic(fmt.Sprintf("storage: change log epoch %d does not follow %d", epoch, changes[n-1].Epoch))
	}
	change := Change{Epoch: epoch, Parts: parts}
	return &ChangeLog{Changes: append(changes, change), Inline: l.InlineBytes() + inlineBytes(change)}
}

// Next returns the first epoch in the log that is later than after.
func (l *ChangeLog) Next(after Epoch) (Epoch, bool) {
	if i := l.countThrough(after); i < len(l.changes()) {
		return l.Changes[i].Epoch, true
	}
	return 0, false
}

// Parts returns the parts of an epoch, or nil if the log does not have it.
func (l *ChangeLog) Parts(epoch Epoch) []Blob {
	if i, found := l.find(epoch); found {
		return l.Changes[i].Parts
	}
	return nil
}

// Trim returns the log without the epochs up to and including through.
func (l *ChangeLog) Trim(through Epoch) *ChangeLog {
	switch n := l.countThrough(through); n {
	case len(l.changes()):
		return nil
	case 0:
		return l
	default:
		return &ChangeLog{Changes: l.Changes[n:], Inline: l.Inline - inlineBytes(l.Changes[:n]...)}
	}
}

// Between returns the epochs after one, up to and including another. The caller must not change them.
func (l *ChangeLog) Between(after, through Epoch) []Change {
	return l.changes()[l.countThrough(after):l.countThrough(through)]
}

// Replace returns the log with some parts, under the last epoch, in the place of all from the first through the last.
func (l *ChangeLog) Replace(first, last Epoch, parts []Blob) *ChangeLog {
	var replacement []Change
	if len(parts) > 0 {
		replacement = []Change{{Epoch: last, Parts: parts}}
	}
	changes := slices.Concat(l.Between(0, first-1), replacement, l.Between(last, MaxEpoch))
	return &ChangeLog{Changes: changes, Inline: inlineBytes(changes...)}
}

// SizeBytes returns the size of all the parts.
func (c Change) SizeBytes() (total int64) {
	for i := range c.Parts {
		total += c.Parts[i].Size
	}
	return total
}

// Len returns the number of epochs.
func (l *ChangeLog) Len() int { return len(l.changes()) }

// Blobs visits every part.
func (l *ChangeLog) Blobs(visit func(Blob)) {
	for _, change := range l.changes() {
		for _, part := range change.Parts {
			visit(part)
		}
	}
}

// InlineBytes returns the total size of the inline parts.
func (l *ChangeLog) InlineBytes() int64 {
	if l == nil {
		return 0
	}
	return l.Inline
}

// Pack is a plan to move inline parts into an object. Without that, the backlog of a stalled reader would be
// copied into every snapshot of the commit log.
type Pack struct {
	Changes []Change `cbor:"1,keyasint"`
}

// Packed is the result of a Pack: the same epochs, with no inline data.
type Packed struct {
	Changes []Change `cbor:"1,keyasint"`
}

// Blobs visits everything that the pack refers to.
func (p *Packed) Blobs(visit func(Blob)) { (&ChangeLog{Changes: p.Changes}).Blobs(visit) }

// PlanPack returns a Pack of all the inline parts, or nil while they are few.
func (l *ChangeLog) PlanPack() *Pack { return l.PlanPackFrom(packThreshold) }

// PlanPackFrom is PlanPack with another threshold.
func (l *ChangeLog) PlanPackFrom(thresholdBytes int64) *Pack {
	if l.InlineBytes() < max(thresholdBytes, 1) {
		return nil
	}
	p := new(Pack)
	for _, change := range l.Changes {
		if inlineBytes(change) > 0 {
			p.Changes = append(p.Changes, change)
		}
	}
	return p
}

// Pack carries out a Pack.
func (s *Store) Pack(p *Pack, objectName string) (*Packed, error) {
	upload := s.NewUpload(objectName)
	packed := &Packed{Changes: slices.Clone(p.Changes)}
	for i := range packed.Changes {
		parts := slices.Clone(packed.Changes[i].Parts)
		for j, part := range parts {
			if len(part.Inline) == 0 {
				continue
			}
			data, err := s.Read(part)
			if err != nil {
				return nil, err
			}
			parts[j] = upload.addToObject(data)
		}
		packed.Changes[i].Parts = parts
	}
	if err := upload.Finish(); err != nil {
		return nil, err
	}
	return packed, nil
}

// Apply returns the log with the packed parts in place of the inline ones. Epochs that were trimmed
// meanwhile stay trimmed.
func (l *ChangeLog) Apply(p *Packed) *ChangeLog {
	if l == nil {
		return nil
	}
	next := &ChangeLog{Changes: slices.Clone(l.Changes), Inline: l.Inline}
	for _, change := range p.Changes {
		if i, found := l.find(change.Epoch); found {
			next.Inline -= inlineBytes(next.Changes[i])
			next.Changes[i] = change
		}
	}
	return next
}

func (l *ChangeLog) changes() []Change {
	if l == nil {
		return nil
	}
	return l.Changes
}

// countThrough returns how many of the log's epochs are at most epoch.
func (l *ChangeLog) countThrough(epoch Epoch) int {
	changes := l.changes()
	return sort.Search(len(changes), func(i int) bool { return changes[i].Epoch > epoch })
}

func (l *ChangeLog) find(epoch Epoch) (index int, found bool) {
	index = l.countThrough(epoch) - 1
	return index, index >= 0 && l.Changes[index].Epoch == epoch
}

func inlineBytes(changes ...Change) (total int64) {
	for _, change := range changes {
		for i := range change.Parts {
			total += int64(len(change.Parts[i].Inline))
		}
	}
	return total
}
