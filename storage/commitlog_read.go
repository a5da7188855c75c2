package storage

import (
	"errors"
	"slices"
	"sync/atomic"
)

// loadAttempts is how often Load starts again when a new snapshot overtakes it.
const loadAttempts = 8

// Load returns the newest snapshot, or nil if there is none, and the committed entries after it.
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
	listed, err := listEntries(l.bucket, place{base.term, base.number}.name())
	if err != nil {
		return nil, nil, err
	}
	listed = slices.DeleteFunc(listed, func(p place) bool { return p.number <= base.number })
	entries, gap, err := l.readFrom(place{base.term, base.number + 1}, l.fetch(listed))
	if err == nil {
		err = l.checkGap(gap, listed)
	}
	if err != nil {
		return nil, nil, err
	}
	l.moveTo(gap)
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

// Tail returns the committed entries after Index, and moves past them. After an error it has not moved.
// It is for a log on which no term has begun.
func (l *CommitLog) Tail() (entries [][]byte, err error) {
	entries, gap, err := l.readFrom(place{l.term, l.Index() + 1}, nil)
	if err == nil {
		l.moveTo(gap)
	}
	return entries, err
}

// moveTo makes a place the next one to read or write.
func (l *CommitLog) moveTo(next place) {
	l.term = next.term
	l.index.Store(next.number - 1)
}

// readFrom follows the log from a place to its first gap.
func (l *CommitLog) readFrom(next place, fetched map[place]record) (entries [][]byte, gap place, err error) {
	first := next.number
	for {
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
	if err := l.checkNeverFreed(first, ErrTrimmed); err != nil {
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
