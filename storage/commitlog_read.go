package storage

import (
	"errors"
	"slices"
	"sync/atomic"
)

const (
	// loadAttempts is how often Load starts again when a new snapshot overtakes it.
	loadAttempts = 8
	// maxUnlisted is how far a reader follows the log past what it has listed. It reads those entries one
	// by one, so it would never catch up with a writer that keeps several in flight.
	maxUnlisted = 8
)

// Load returns the newest snapshot, or nil if there is none, and the entries after it, as Tail does.
// It writes nothing. It returns ErrTrimmed if a busy leader's snapshots keep overtaking it.
func (l *CommitLog) Load() (snapshot []byte, entries [][]byte, err error) {
	for range loadAttempts {
		snapshot, entries, err = l.load()
		if !errors.Is(err, ErrTrimmed) {
			break
		}
	}
	return snapshot, entries, err
}

func (l *CommitLog) load() (snapshot []byte, entries [][]byte, err error) {
	base, err := l.readNewestSnapshot()
	if err != nil {
		return nil, nil, err
	}
	entries, err = l.readAfter(place{base.term, base.number})
	if err != nil {
		return nil, nil, err
	}
	return base.payload, entries, nil
}

// readNewestSnapshot returns the zero record if there is none.
func (l *CommitLog) readNewestSnapshot() (record, error) {
	snapshots, err := listSnapshots(l.bucket, 0)
	if err != nil || len(snapshots) == 0 {
		return record{}, err
	}
	newest := snapshots[len(snapshots)-1]
	snapshot, err := readRecord(l.bucket, snapshotName(newest), newest)
	if errors.Is(err, ErrNotFound) {
		err = ErrTrimmed
	}
	return snapshot, err
}

// fetch reads some entries at once. It leaves out those that it cannot, for readFrom to try again and report.
func (l *CommitLog) fetch(places []place) map[place]record {
	records := make([]record, len(places))
	var failed atomic.Bool
	l.forEach(len(places), func(i int) {
		if failed.Load() {
			return // the bucket may be down, and each request slow to fail
		}
		var err error
		records[i], err = readRecord(l.bucket, places[i].name(), places[i].number)
		if err != nil {
			failed.Store(true)
		}
	})
	fetched := make(map[place]record, len(places))
	for i, r := range records {
		if r.payload != nil {
			fetched[places[i]] = r
		}
	}
	return fetched
}

// Tail returns committed entries after Index, among them all that were committed before the call, and moves
// past them. After an error it has not moved. It is for a log on which no term has begun.
func (l *CommitLog) Tail() (entries [][]byte, err error) {
	return l.readAfter(place{l.term, l.Index()})
}

// readAfter is Tail from any entry, which is given by its own term and number.
func (l *CommitLog) readAfter(base place) ([][]byte, error) {
	listed, err := listEntries(l.bucket, base.name())
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(p place) bool { return p.number <= base.number })
	newest := base.number
	for _, p := range listed {
		newest = max(newest, p.number)
	}
	first := place{base.term, base.number + 1}
	var fetched map[place]record
	if slices.Contains(listed, first) { // otherwise the rest are of no use
		fetched = l.fetch(listed)
	}
	entries, next, err := l.readFrom(first, newest+maxUnlisted, fetched)
	if err == nil {
		err = l.checkGap(next, listed)
	}
	if err != nil {
		return nil, err
	}
	l.term = next.term
	l.index.Store(next.number - 1)
	return entries, nil
}

// readFrom follows the log from a place to its first gap, or through entry last. It returns the place after those.
func (l *CommitLog) readFrom(first place, last uint64, fetched map[place]record) (entries [][]byte, next place, err error) {
	for next = first; next.number <= last; {
		entry, ok := fetched[next]
		if !ok {
			entry, err = readRecord(l.bucket, next.name(), next.number)
		}
		if errors.Is(err, ErrNotFound) {
			break
		} else if err != nil {
			return nil, place{}, err
		}
		entries = append(entries, entry.payload)
		next = place{entry.term, entry.number + 1}
	}
	if err := l.checkNeverFreed(first.number, ErrTrimmed); err != nil {
		return nil, place{}, err
	}
	return entries, next, nil
}

// checkGap tells the end of the log from a lost entry, given what was listed before the gap was found.
// Later entries may have overtaken one in flight. But if one of them was written after the missing one was
// confirmed, or follows a later fence, the missing one has been committed.
func (l *CommitLog) checkGap(gap place, listed []place) error {
	lost := damaged(gap.name(), "it is missing, though later entries exist")
	newest := gap
	for _, p := range listed {
		if p.term >= gap.number {
			return lost
		} else if p.term == gap.term && p.number > newest.number {
			newest = p
		}
	}
	if newest == gap {
		return nil
	}
	witness, err := readRecord(l.bucket, newest.name(), newest.number)
	switch {
	case errors.Is(err, ErrNotFound):
		return ErrTrimmed
	case err == nil && witness.confirmed >= gap.number:
		return lost
	}
	return err
}
