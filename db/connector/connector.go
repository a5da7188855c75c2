// Package connector is the contract between jobs and the systems that they read.
package connector

import (
	"time"

	"github.com/freshet-db/freshet/db/types"
)

// Source is an outside system that holds rows in independently read splits.
type Source interface {
	// Splits lists the splits as they are now, sorted by id. One task calls it again and again.
	Splits() ([]Split, error)
	// Open reads a split from an offset, which is 0 or came from a Batch. Only the given columns
	// of the source are decoded, and only they can reject a row.
	Open(split string, offset int64, columns []int) (SplitReader, error)
}

// Split is an ordered, growing run of messages.
type Split struct {
	ID string
	// End is the offset just past what the split holds.
	End int64
	// Settled says that the split has stopped growing, so an unterminated last message is whole.
	Settled bool
	// Growing says that the split has gained messages within IdleTime, and so holds back its
	// source's watermark even when it has been read to its end.
	Growing bool
}

// IdleTime is how long a split goes without a new message before it is taken to be idle.
const IdleTime = 3 * time.Second

// SplitReader reads one split. It is not safe for concurrent use.
type SplitReader interface {
	// Read decodes up to maxRows further messages that end by split.End. It returns nil when
	// there are none: the split has been read to its end, or to an unfinished last message.
	Read(split Split, maxRows int) (*Batch, error)
	// Message returns the offset and the bytes of a row of the last Batch.
	Message(row int) (offset int64, payload []byte, err error)
	Close()
}

// Batch is a run of consecutive messages.
type Batch struct {
	// Chunk has the opened columns, and may have no rows.
	Chunk    *types.Chunk
	Rejected []Rejected
	// Offset is where the next batch starts.
	Offset int64
}

// Rejected is a message that could not be decoded.
type Rejected struct {
	Offset  int64
	Payload []byte
	Reason  string
}
