package state

import (
	"fmt"

	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

// logRequests is how many entries are read, or deleted, at once.
const logRequests = 32

// OpenLog returns a bucket's commit log, which is yet to be loaded.
func OpenLog(e env.Env, bucket storage.Bucket) *storage.CommitLog {
	log := storage.OpenCommitLog(bucket, e.Random)
	log.UseTasks(func(n int, do func(i int)) { env.ForEach(e, "commit log request", logRequests, n, do) })
	return log
}

// Load returns what the log adds up to, and how many entries follow its snapshot.
func Load(log *storage.CommitLog) (*State, int, error) {
	snapshot, entries, err := log.Load()
	if err != nil {
		return nil, 0, fmt.Errorf("load the commit log: %w", err)
	}
	current := New()
	if snapshot != nil {
		current, err = codec.Decode[*State](snapshot)
		if err != nil {
			return nil, 0, fmt.Errorf("decode the commit log's snapshot: %w", err)
		}
	}
	current, err = current.Replay(entries, log.Index())
	return current, len(entries), err
}

// Replay returns the state after some encoded log entries, the last of which has this index.
func (s *State) Replay(entries [][]byte, lastIndex uint64) (*State, error) {
	current := s
	for _, entry := range entries {
		ops, err := codec.Decode[[]Op](entry)
		if err != nil {
			return nil, fmt.Errorf("decode a commit log entry: %w", err)
		}
		current = current.Apply(ops...)
	}
	return current.AsEntry(lastIndex).migrated()
}
