package storage

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
)

// CommitLog is a sequence of opaque entries, numbered from 1. One writer at a time extends it, for a term,
// which is named by the number of its first entry. An entry is stored under its own number and the term of
// the entry before it. Here the writer of term 3 has lost the log to that of term 6:
//
//	log/3-4  log/3-5  log/3-6  log/6-7  log/6-8      the log
//	                  fence    log/3-7               a straggler, which nobody reads
//
// An entry is committed once it and all before it exist. A writer may have several in flight, and they may
// land in any order, at any later time, or never. These rules make a create-if-absent alone prove a commit,
// whatever the clocks do and however long a process is paused:
//
//  1. A term's first entry is a fence: it takes the first free place of the term before.
//  2. A writer confirms its entries in order. So it never confirms one at or past its successor's fence. All that
//     it does confirm are before the fence, and so the successor has read them.
//  3. A reader follows the places in order, stops at the first gap, and changes term at a fence. So it never
//     reads an old term's entry that lies past the fence, and the new term's entries never collide with one.
//  4. Trim never deletes a fence, so rule 2 holds for ever.
//  5. Trim does free other places, but only once a snapshot at or past them exists, and the newest snapshot is
//     never deleted. So whoever has no term yet, and has created, read or missed entry n, lists the snapshots
//     afterwards. It believes what it saw only if none has reached n. That catches a candidate that was paused, and
//     has put its fence where an entry used to be.
//
// Releases that had no terms wrote every entry in term 0, whose places are log/NUMBER. They apply rule 5 to each
// entry, so the first fence stops them too. They refuse a record of version 2, and their Trim does not recognise
// the places of later terms, so they cannot delete a fence that anyone relies on.
//
// Index, Verify, Slot.Write, WriteSnapshot and Trim may be called at any time once a term has begun. The other
// methods are for one task at a time.
type CommitLog struct {
	bucket   Bucket
	newNonce func() uint64
	forEach  func(n int, do func(i int))

	index atomic.Uint64
	// term is that of entry index, and leading says that it is this writer's.
	term    uint64
	leading bool
	// reserved counts the slots that have yet to be confirmed.
	reserved uint64
	// appending is the slot of an Append that is in doubt.
	appending *Slot
}

// OpenCommitLog returns a log that is yet to be loaded. Nonces must differ between writers.
func OpenCommitLog(bucket Bucket, nonce func() uint64) *CommitLog {
	inTurn := func(n int, do func(i int)) {
		for i := range n {
			do(i)
		}
	}
	return &CommitLog{bucket: bucket, newNonce: nonce, forEach: inTurn}
}

// UseTasks has Load, Tail and Trim make their requests through forEach, which may make several of its calls at once.
func (l *CommitLog) UseTasks(forEach func(n int, do func(i int))) { l.forEach = forEach }

// Index returns the number of the last entry that was read or confirmed.
func (l *CommitLog) Index() uint64 { return l.index.Load() }

// Append commits the next entry. A writer's first one begins its term, and fences every other writer.
//
// ErrFenced says that another writer has taken over; the entry may have been committed just before that.
// After any other error the outcome is in doubt, and calling Append again with the same payload settles it.
func (l *CommitLog) Append(payload []byte) error {
	if l.appending == nil {
		l.appending = l.reserve()
	}
	slot := l.appending
	err := slot.Write(payload)
	if err == nil && !l.leading {
		err = l.checkNeverFreed(slot.Number(), ErrFenced)
	}
	if err != nil {
		return err
	}
	l.Confirm(slot)
	l.appending = nil
	if !l.leading {
		l.term = slot.Number()
		l.leading = true
	}
	return nil
}

// A Slot is the place of one entry that its writer has yet to confirm.
type Slot struct {
	bucket Bucket
	place  place
	header record
}

// Reserve returns the slot after the last one, for a writer whose term has begun. Slots may be written at once.
func (l *CommitLog) Reserve() *Slot {
	if !l.leading {
		panic("storage: a slot of the commit log is reserved before the term has begun")
	}
	return l.reserve()
}

func (l *CommitLog) reserve() *Slot {
	l.reserved++
	number := l.Index() + l.reserved
	header := record{number: number, nonce: l.newNonce(), term: l.term, confirmed: l.Index()}
	if !l.leading {
		header.term = number
	}
	return &Slot{bucket: l.bucket, place: place{l.term, number}, header: header}
}

// Number returns that of the slot's entry.
func (s *Slot) Number() uint64 { return s.place.number }

// Write stores the slot's entry, which is committed once all earlier ones are stored too. Its errors are Append's.
func (s *Slot) Write(payload []byte) error {
	entry := s.header
	entry.payload = payload
	data := entry.encode()
	err := s.bucket.Create(s.place.name(), data)
	if errors.Is(err, ErrExists) {
		err = s.checkOwn(data)
	}
	return err
}

// checkOwn returns ErrFenced unless the entry that already exists has these bytes. If what it reads is damaged,
// it cannot tell, and returns that error.
func (s *Slot) checkOwn(data []byte) error {
	winner, err := s.bucket.Get(s.place.name())
	if errors.Is(err, ErrNotFound) {
		return ErrFenced
	} else if err != nil || bytes.Equal(winner, data) {
		return err
	}
	if _, err := decodeRecord(s.place.name(), s.Number(), winner); errors.Is(err, ErrDamaged) {
		return err
	}
	return ErrFenced
}

// Confirm takes the oldest slot, once it has been written. Its entry is then committed, and nobody had fenced
// this writer when the slot was reserved.
func (l *CommitLog) Confirm(oldest *Slot) {
	if oldest.Number() != l.Index()+1 {
		panic(fmt.Sprintf("storage: entry %d is confirmed after entry %d", oldest.Number(), l.Index()))
	}
	l.reserved--
	l.index.Store(oldest.Number())
}

// Verify returns ErrFenced, or nil if no other writer had committed anything past Index at the last moment
// before the call at which this one had no entry in flight. Within a term it takes one read.
func (l *CommitLog) Verify() error {
	next := place{l.term, l.Index() + 1}
	found, err := readRecord(l.bucket, next.name(), next.number)
	switch {
	case errors.Is(err, ErrNotFound) && l.leading:
		return nil
	case errors.Is(err, ErrNotFound):
		return l.checkNeverFreed(next.number, ErrFenced)
	case err == nil && l.leading && found.term == l.term:
		return nil // this writer has gone on meanwhile
	case err == nil || errors.Is(err, ErrNewerFormat):
		return ErrFenced
	}
	return err
}

// checkNeverFreed returns ifFreed if Trim may have freed a number, or any later one.
func (l *CommitLog) checkNeverFreed(number uint64, ifFreed error) error {
	snapshots, err := listSnapshots(l.bucket, number)
	if err == nil && len(snapshots) > 0 {
		return ifFreed
	}
	return err
}
