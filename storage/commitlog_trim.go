package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// WriteSnapshot stores the state that the entries up to index add up to. That entry must be of the newest term.
func (l *CommitLog) WriteSnapshot(index uint64, payload []byte) error {
	if index > l.Index() || index < l.term {
		panic(fmt.Sprintf("storage: snapshot %d is outside the commit log's term, from %d to %d", index, l.term, l.Index()))
	}
	snapshot := record{number: index, term: l.term, confirmed: index, payload: payload}
	err := l.bucket.Create(snapshotName(index), snapshot.encode())
	if errors.Is(err, ErrExists) {
		return nil // whoever wrote it added up the same entries
	}
	return err
}

// Begun reports whether the bucket holds any entry or snapshot.
func (l *CommitLog) Begun() (bool, error) {
	entries, err := listEntries(l.bucket, "")
	if err != nil || len(entries) > 0 {
		return len(entries) > 0, err
	}
	snapshots, err := listSnapshots(l.bucket, 0)
	return len(snapshots) > 0, err
}

// BeginAt starts a log that has not Begun from a snapshot of another.
func (l *CommitLog) BeginAt(index uint64, payload []byte) error {
	l.index.Store(index)
	return l.WriteSnapshot(index, payload)
}

// Trim deletes the entries and snapshots that a snapshot makes needless, but no fence. It ignores the
// snapshots past Index, since it could not tell which entries before those are fences.
func (l *CommitLog) Trim() error {
	snapshots, err := listSnapshots(l.bucket, 0)
	snapshots = slices.DeleteFunc(snapshots, func(number uint64) bool { return number > l.Index() })
	if err != nil || len(snapshots) == 0 {
		return err
	}
	newest := snapshots[len(snapshots)-1]
	entries, err := listEntries(l.bucket, "")
	if err != nil {
		return err
	}
	fences := l.fencesAmong(entries)
	var needless []string
	for _, entry := range entries {
		if entry.number <= newest && !fences[entry] {
			needless = append(needless, entry.name())
		}
	}
	for _, number := range snapshots[:len(snapshots)-1] {
		needless = append(needless, snapshotName(number))
	}
	failures := make([]error, len(needless))
	l.forEach(len(needless), func(i int) { failures[i] = l.bucket.Delete(needless[i]) })
	return cmp.Or(failures...)
}

// fencesAmong returns the places of the fences up to Index, given a listing of all entries. Each term
// before the newest shows in that listing, since its successor's fence is stored under it.
func (l *CommitLog) fencesAmong(entries []place) map[place]bool {
	terms := []uint64{0, l.term}
	for _, entry := range entries {
		terms = append(terms, entry.term)
	}
	slices.Sort(terms)
	terms = slices.Compact(terms)
	fences := map[place]bool{}
	for i, term := range terms[1:] {
		fences[place{terms[i], term}] = true
	}
	return fences
}
