package protocol

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/storage"
)

// Difference is the task of writing out a replacement's difference as one epoch of a change log.
type Difference struct {
	Relation *catalog.Relation
	Tree     *storage.Tree
	// Keep asks for it as that Epoch of a history too.
	Keep  bool
	Epoch storage.Epoch
}

// WrittenDifference is the result of a Difference.
type WrittenDifference struct {
	Parts   []storage.Blob
	History []storage.SST
}
