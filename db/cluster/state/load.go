package state

import (
	"fmt"

	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/storage"
)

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
