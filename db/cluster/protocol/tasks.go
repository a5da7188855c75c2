package protocol

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/storage"
)

// Task is work for a compactor: a Compaction, a Pack, a Difference or a Sum.
type Task struct {
	ID         uint64
	Compaction *storage.Compaction `cbor:",omitempty"`
	Pack       *storage.Pack       `cbor:",omitempty"`
	Difference *Difference         `cbor:",omitempty"`
	Sum        *Sum                `cbor:",omitempty"`
}

// TaskDone is a Task's result, or why there is none.
type TaskDone struct {
	ID         uint64
	Compacted  *storage.Compacted `cbor:",omitempty"`
	Packed     *storage.Packed    `cbor:",omitempty"`
	Difference *WrittenDifference `cbor:",omitempty"`
	Sum        []storage.Blob     `cbor:",omitempty"`
	Error      string             `cbor:",omitempty"`
}

// Difference is the task of writing out a replacement's difference as one epoch of a change log.
type Difference struct {
	Relation *catalog.Relation
	Tree     *storage.Tree
	// Keep asks for it to be written to the view's history too, under Epoch.
	Keep  bool
	Epoch storage.Epoch
}

// WrittenDifference is the result of a Difference.
type WrittenDifference struct {
	Parts   []storage.Blob
	History []storage.SST
}

// Sum is the task of writing out all that a relation has changed between two epochs, as one epoch of a change log.
type Sum struct {
	Relation      *catalog.Relation
	Tree          *storage.Tree
	Before, After storage.Epoch
}
