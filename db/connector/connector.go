// Package connector is the contract between jobs and the systems that they read.
package connector

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

// Source is an outside system that holds rows in independently read splits. It belongs to one task.
type Source interface {
	// Splits lists the splits as they are now, always in the same order.
	Splits() ([]Split, error)
	// Open reads a split from an offset, which came from a Split or a Batch.
	Open(split string, offset int64, r Reading) (SplitReader, error)
	// Decoder returns what a reader of the split decodes messages with.
	Decoder(split string, r Reading) (Decoder, error)
	Close()
}

// Reading says what is wanted of a source.
type Reading struct {
	// Columns are those to decode. Only they can reject a row.
	Columns []int
	// Default, unless nil, gives the value of a column that a message leaves out.
	Default func(column int) (types.Datum, error)
	// Wake, which any task may call, says that a Live split has news.
	Wake func(split string)
	// Mark came with the offset from which a split is opened.
	Mark Mark
}

// Split is an ordered, growing run of messages.
type Split struct {
	ID string
	// First is the offset of the oldest message that it has, Start is where a new job begins, and
	// End is just past what it holds.
	First, Start, End int64
	// Live splits are read past End as messages arrive. Their readers stay open and never block.
	Live bool
	// Settled says that the split has stopped growing, so an unterminated last message is whole.
	Settled bool
	// Growing says that the split has gained messages within IdleTime, and so holds back its
	// source's watermark even when it has been read to its end.
	Growing bool
	// Version changes when the split may have been replaced by another with its ID.
	Version int64
}

// Mark tells the split that an offset was taken in from one that has since got its ID. It is stored with the offset.
type Mark struct {
	Version int64
	// Digest is a hash of a file as it was at Size.
	Size   int64
	Digest uint64
}

// IdleTime is how long a split goes without a new message before it is taken to be idle.
const IdleTime = 3 * time.Second

// Uncounted is the least offset that only marks a place, and cannot be subtracted from another.
const Uncounted = 1 << 62

// SplitReader reads one split. It is not safe for concurrent use.
type SplitReader interface {
	// Read decodes about maxRows further messages. It returns nil when there are none: the split
	// has been read to its end or to an unfinished last message, or is Live and will call Wake.
	Read(split Split, maxRows int) (*Batch, error)
	// Message returns the message of a row of the last Batch.
	Message(row int) (Message, error)
	Close()
}

// Decoder gathers messages into chunks.
type Decoder interface {
	// Add decodes a message as any number of rows. Unless its error is an Outage, that is the
	// reason to reject the message.
	Add(m *Message) error
	// Rows counts those added since the last Take.
	Rows() int
	Take() *types.Chunk
}

// Batch is a run of consecutive messages.
type Batch struct {
	// Chunk has the opened columns, and may have no rows. Only a table's source has deletes.
	Chunk    *types.Chunk
	Rejected []Rejected
	// Offset is where the next batch starts.
	Offset int64
	Mark   Mark
}

// Rejected is a message that could not be decoded.
type Rejected struct {
	Message
	Reason string
}

// Outage is an error that may pass. The split is tried again later, and its job goes on meanwhile.
type Outage struct{ Cause error }

func (o Outage) Error() string { return o.Cause.Error() }
func (o Outage) Unwrap() error { return o.Cause }

// IsOutage reports whether an error is an Outage.
func IsOutage(err error) bool {
	_, is := errors.AsType[Outage](err)
	return is
}

// Get makes an HTTP request. It fails only if there is no answer, and its error does not quote the URL.
type Get func(e env.Env, cancel *env.Cancel, r Request) (status int, body []byte, err error)

// Request is an HTTP GET, with basic authentication if it has a User.
type Request struct {
	URL, User, Password string
	Timeout             time.Duration
}

// ParseOrigin reads the URL of an HTTP service. Its error says what is accepted.
func ParseOrigin(text string) (*url.URL, error) {
	origin, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	if err != nil || origin.Host == "" || origin.RawQuery != "" || origin.Scheme != "http" && origin.Scheme != "https" {
		return nil, errors.New("http://host:port or https://host:port")
	}
	return origin, nil
}
