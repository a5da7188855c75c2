package journal

import (
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

const (
	// The log is snapshotted once it is logGrowth times the size of its last snapshot, within these bounds.
	logGrowth   = 8
	minLogBytes = 2 << 20
	maxLogBytes = 32 << 20
	// entryCostBytes is added to the size of each entry. A new leader makes a request for each, many at
	// once, and could read this much in the time that one adds.
	entryCostBytes = 4 << 10
)

// A snapshotter keeps the log quick to replay. It writes the state out, and deletes the entries before it.
type snapshotter struct {
	env        env.Env
	host       Host
	log        *storage.CommitLog
	maxEntries int

	// entries and entryBytes measure the log since the last snapshot, whose size was snapshotBytes.
	entries, entryBytes int
	snapshotBytes       int
	writing             bool
}

// noteEntry counts an entry that has made a state durable, and starts a snapshot if one is due.
func (s *snapshotter) noteEntry(durable *state.State, size int) {
	s.entries++
	s.entryBytes += size
	if !s.writing && (s.due() || s.env.Fault("commit.early_snapshot")) {
		s.write(durable)
	}
}

func (s *snapshotter) due() bool {
	replayBytes := s.entryBytes + entryCostBytes*s.entries
	limit := min(max(logGrowth*s.snapshotBytes, minLogBytes), maxLogBytes)
	return s.entries >= s.maxEntries || replayBytes >= limit
}

func (s *snapshotter) write(durable *state.State) {
	s.writing = true
	s.entries, s.entryBytes = 0, 0
	s.host.Background("meta snapshot", func() func() {
		payload := codec.Encode(durable)
		err := s.log.WriteSnapshot(durable.Index, payload)
		if err == nil {
			s.env.Probe("meta.snapshot")
			err = s.log.Trim()
		}
		if err != nil {
			s.env.Log().Warn("cannot snapshot the commit log", "error", err)
		}
		return func() {
			s.writing = false
			s.snapshotBytes = len(payload)
		}
	})
}
