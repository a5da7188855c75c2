package kafka

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
)

// Dial returns a client of a topic, without reaching it yet. Its calls end when the token fires.
type Dial func(e env.Env, cancel *env.Cancel, c Connection, tuning Tuning) (Client, error)

// Tuning sizes a client's fetches.
type Tuning struct {
	FetchBytes int32
	FetchWait  time.Duration
}

// The times that stand for the ends of a partition, as in Kafka's protocol.
const (
	Latest   int64 = -1
	Earliest int64 = -2
)

// Client reads one topic as read_committed. It is safe for concurrent use.
type Client interface {
	// Offsets returns, for each partition in order, the first offset at or after a time in Unix
	// milliseconds, or -1 if there is none. Latest is the end of what has been committed.
	Offsets(millis int64) ([]int64, error)
	// Version is a hash of the topic's id as Offsets last saw it, or 0 if the broker gives none.
	Version() int64
	// Assign starts fetching a partition from an offset, and Unassign stops it.
	Assign(partition int32, offset int64)
	Unassign(partition int32)
	// Poll waits for news of the assigned partitions. It fails only once the token has fired.
	Poll() ([]Fetched, error)
	Close()
}

// Fetched is a run of one partition's messages, or the error that ends them.
type Fetched struct {
	Partition int32
	Messages  []connector.Message
	// Next is the offset past them, and past any transaction markers and aborted messages.
	Next int64
	// Err is ErrOutOfRange if the broker does not have the offset.
	Err error
}

// ErrOutOfRange says that a partition does not have the offset that was asked for.
var ErrOutOfRange = errors.New("the offset is out of range")
