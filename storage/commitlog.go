package storage

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
)

// loadAttempts is how often Load starts again when a new snapshot overtakes it.
const loadAttempts = 8

// CommitLog is a sequence of opaque entries, numbered from 1. Creating the next number commits an entry and
// fences every other writer, so it is also how a leader is elected.
//
// Trim deletes old entries, and that frees their numbers. Say a leader at entry 5 is paused, while its
// successor writes up to 20, takes a snapshot and trims. When the old leader wakes, creating entry 6 succeeds.
// One rule makes that harmless: a number is freed only once a snapshot at or past it exists, and the newest
// snapshot is never deleted. So whoever has created, read or missed number n lists the snapshots afterwards,
// and believes what it saw only if none has reached n. The old leader finds snapshot 20, and gets ErrFenced.
//
// Index, WriteSnapshot and Trim may be called at any time; the other methods by one task at a time.
type CommitLog struct {
	bucket   Bucket
	newNonce func() uint64
	index    atomic.Uint64
	// nonce is written into every attempt at entry nonceFor, so that a retry can recognise its own earlier
	// write.
	nonce, nonceFor uint64
}

// OpenCommitLog returns a log that is yet to be loaded. Nonces must differ between writers.
func OpenCommitLog(bucket Bucket, nonce func() uint64) *CommitLog {
	return &CommitLog{bucket: bucket, newNonce: nonce}
}

// Index returns the number of the last entry that was read or appended.
func (l *CommitLog) Index() uint64 { return l.index.Load() }

// Load returns the newest snapshot, or nil if there is none, and the entries after it.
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
	snapshots, err := logSnapshots.list(l.bucket, 0)
	if err != nil {
		return nil, nil, err
	}
	base := last(snapshots)
	if len(snapshots) > 0 {
		snapshot, err = logSnapshots.read(l.bucket, base)
		if errors.Is(err, ErrNotFound) {
			return nil, nil, ErrTrimmed
		} else if err != nil {
			return nil, nil, err
		}
	}
	listed, err := logEntries.list(l.bucket, base+1)
	if err != nil {
		return nil, nil, err
	}
	entries, err = l.readAfter(base)
	if err != nil {
		return nil, nil, err
	}
	end := base + uint64(len(entries))
	if end < last(listed) {
		return nil, nil, damaged(logEntries.name(end+1), "it is missing, though later entries exist")
	}
	l.index.Store(end)
	return snapshot, entries, nil
}

// Tail returns the entries after Index, and moves past them. After an error it has not moved.
func (l *CommitLog) Tail() (entries [][]byte, err error) {
	entries, err = l.readAfter(l.Index())
	l.index.Add(uint64(len(entries)))
	return entries, err
}

func (l *CommitLog) readAfter(index uint64) (entries [][]byte, err error) {
	for number := index + 1; ; number++ {
		payload, err := logEntries.read(l.bucket, number)
		if errors.Is(err, ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, payload)
	}
	if err := l.checkNeverFreed(index+1, ErrTrimmed); err != nil {
		return nil, err
	}
	return entries, nil
}

// Append commits the next entry. ErrFenced says that another writer has taken over; the entry may
// have been committed just before that. After any other error the outcome is in doubt, and calling
// Append again with the same payload settles it.
func (l *CommitLog) Append(payload []byte) error {
	number := l.Index() + 1
	if l.nonceFor != number {
		l.nonce = l.newNonce()
		l.nonceFor = number
	}
	name := logEntries.name(number)
	record := encodeRecord(number, l.nonce, payload)
	err := l.bucket.Create(name, record)
	if errors.Is(err, ErrExists) {
		err = l.checkOwn(number, record)
	}
	if err == nil {
		err = l.checkNeverFreed(number, ErrFenced)
	}
	if err == nil {
		l.index.Store(number)
	}
	return err
}

// checkOwn returns ErrFenced unless the entry that already exists is this record. If what it reads is damaged,
// it cannot tell, and returns that error.
func (l *CommitLog) checkOwn(number uint64, record []byte) error {
	winner, err := l.bucket.Get(logEntries.name(number))
	if errors.Is(err, ErrNotFound) {
		return ErrFenced
	} else if err != nil || bytes.Equal(winner, record) {
		return err
	}
	if _, err := logEntries.decode(number, winner); errors.Is(err, ErrDamaged) {
		return err
	}
	return ErrFenced
}

// Verify checks that this writer still leads: it returns nil if no entry followed Index when the call began,
// and ErrFenced if one does. It must not be called while an Append is in doubt.
func (l *CommitLog) Verify() error {
	number := l.Index() + 1
	if _, err := l.bucket.Get(logEntries.name(number)); err == nil {
		return ErrFenced
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	return l.checkNeverFreed(number, ErrFenced)
}

// checkNeverFreed returns ifFreed if Trim may have freed a number, or any later one.
func (l *CommitLog) checkNeverFreed(number uint64, ifFreed error) error {
	snapshots, err := logSnapshots.list(l.bucket, number)
	if err == nil && len(snapshots) > 0 {
		return ifFreed
	}
	return err
}

// WriteSnapshot stores the state that the entries up to index add up to.
func (l *CommitLog) WriteSnapshot(index uint64, payload []byte) error {
	if index > l.Index() {
		panic(fmt.Sprintf("storage: snapshot %d is ahead of the commit log, at %d", index, l.Index()))
	}
	err := l.bucket.Create(logSnapshots.name(index), encodeRecord(index, 0, payload))
	if errors.Is(err, ErrExists) {
		return nil // whoever wrote it added up the same entries
	}
	return err
}

// Begun reports whether the bucket holds any entry or snapshot.
func (l *CommitLog) Begun() (bool, error) {
	entries, err := logEntries.list(l.bucket, 0)
	if err != nil || len(entries) > 0 {
		return len(entries) > 0, err
	}
	snapshots, err := logSnapshots.list(l.bucket, 0)
	return len(snapshots) > 0, err
}

// BeginAt starts a log that has not Begun from a snapshot of another.
func (l *CommitLog) BeginAt(index uint64, payload []byte) error {
	l.index.Store(index)
	return l.WriteSnapshot(index, payload)
}

// Trim deletes the entries and snapshots that the newest snapshot makes needless.
func (l *CommitLog) Trim() error {
	snapshots, err := logSnapshots.list(l.bucket, 0)
	if err != nil || len(snapshots) == 0 {
		return err
	}
	entries, err := logEntries.list(l.bucket, 0)
	if err != nil {
		return err
	}
	if err := l.deleteBelow(logEntries, entries, last(snapshots)+1); err != nil {
		return err
	}
	return l.deleteBelow(logSnapshots, snapshots, last(snapshots))
}

func (l *CommitLog) deleteBelow(s series, numbers []uint64, limit uint64) error {
	for _, number := range numbers {
		if number >= limit {
			break
		}
		if err := l.bucket.Delete(s.name(number)); err != nil {
			return err
		}
	}
	return nil
}

// last returns the last number, or 0.
func last(numbers []uint64) uint64 {
	if len(numbers) == 0 {
		return 0
	}
	return numbers[len(numbers)-1]
}
