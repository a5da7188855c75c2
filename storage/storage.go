// Package storage keeps everything durable in a Bucket of immutable objects.
//
//	log/TERM-NUMBER   one entry of the CommitLog, which is committed once it and all before it exist
//	snapshot/NUMBER   the state that the entries up to NUMBER add up to
//	data/NAME         SSTs and change-log parts, named by whoever uploads them
//	id/NAME           a marker by which a cluster's roles know that they share the bucket
//	pin/NAME          a backup's request to spare the data of one entry
//
// A Tree (the state of one table) and a ChangeLog are immutable values that refer to data by Blob.
// They travel in the commit log, so a data object counts only once an entry names it. A Store
// reads and writes what they refer to.
//
// The package reads no clock, and starts tasks only through Options.Tasks. It blocks only for those and in
// Bucket calls, and holds no lock meanwhile. Every object carries a format version and checksums: damage is ErrDamaged naming
// the object, never a wrong answer.
package storage

import (
	"errors"
	"fmt"
)

// Epoch is a point in a database's history, in Unix microseconds.
type Epoch uint64

// MaxEpoch is later than every write. An epoch is stored as Pebble's 56-bit sequence number.
const MaxEpoch Epoch = 1<<56 - 1

// TableID names a state table.
type TableID uint64

var (
	// ErrExists says that an object of that name has already been created.
	ErrExists = errors.New("object already exists")
	// ErrNotFound says that there is no object of that name.
	ErrNotFound = errors.New("object not found")
	// ErrFull says that an object has not been created, and will not be, for lack of space.
	ErrFull = errors.New("the disk is full")
	// ErrDamaged says that stored bytes are not the ones that were written.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrNewerFormat says that the data was written in a format that this build does not know.
	ErrNewerFormat = errors.New("the store was written by a newer version of Freshet")
	// ErrTooOld says that compaction has dropped versions which a read at that epoch needs.
	ErrTooOld = errors.New("the epoch is no longer readable")
	// ErrFenced says that another writer has taken over the commit log.
	ErrFenced = errors.New("another writer has taken over the commit log")
	// ErrTrimmed says that a snapshot has overtaken a reader of the commit log, which must Load again.
	ErrTrimmed = errors.New("the commit log was trimmed past this reader")
	// ErrClosed says that the Store has been closed.
	ErrClosed = errors.New("the store is closed")
)

// objectError names the object that an error is about.
func objectError(name string, err error) error {
	if name == "" {
		return fmt.Errorf("inline data: %w", err)
	}
	return fmt.Errorf("object %s: %w", name, err)
}

func damaged(name, how string) error {
	return objectError(name, fmt.Errorf("%w: %s", ErrDamaged, how))
}
