package registry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/files"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// scanPatience is how long a one-shot query waits for messages that a split is known to have.
const scanPatience = 15 * time.Second

// Scan is a one-shot query's reading of what a source holds now, from its oldest message.
type Scan struct {
	Relation *catalog.Relation
	Columns  []int
	// Warn is told of the messages that a job would reject. They are left out, as they are from a view.
	Warn func(*sqlerr.Error)
}

// ScanSource starts a scan. It waits once to learn whether unterminated last messages are whole.
func (o Outside) ScanSource(e env.Env, cancel *env.Cancel, in *catalog.Catalog, wanted Scan) (types.Reader, error) {
	source, err := o.OpenSource(e, cancel, in, wanted.Relation)
	if err != nil {
		return nil, err
	}
	s := &scan{Scan: wanted, env: e, cancel: cancel, source: source}
	if err := s.list(); err != nil {
		source.Close()
		return nil, err
	}
	return s, nil
}

type scan struct {
	Scan
	env    env.Env
	cancel *env.Cancel
	source *Source
	// splits are those still to read; open reads the first, and is at offset.
	splits []connector.Split
	open   connector.SplitReader
	offset int64
	woken  env.Mailbox[string]

	skipped      int
	firstSkipped string
}

func (s *scan) list() (err error) {
	if s.source.kind.fleeting {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "source %q holds no messages to query", s.Relation.Name).
			WithHint("It has only those that arrive while a job reads it. Create a materialized view on it, and query that.")
	}
	s.splits, err = s.source.Splits()
	if err == nil && slices.ContainsFunc(s.splits, func(s connector.Split) bool { return !s.Settled && !s.Live }) {
		if err = env.Pause(s.env, s.cancel, files.SettleTime); err == nil {
			s.splits, err = s.source.Splits()
		}
	}
	s.splits = slices.DeleteFunc(s.splits, func(s connector.Split) bool { return s.First >= s.End })
	return err
}

func (s *scan) Next() (*types.Chunk, error) {
	for len(s.splits) > 0 {
		chunk, err := s.step(s.splits[0])
		if err = cmp.Or(s.cancel.Err(), s.source.Conceal(err)); err != nil || chunk != nil && chunk.Rows > 0 {
			return chunk, err
		}
	}
	s.warn()
	return nil, nil
}

// step reads a batch, waits for one, or moves on to the next split.
func (s *scan) step(split connector.Split) (*types.Chunk, error) {
	if s.open == nil {
		opened, err := s.source.Open(split.ID, split.First, connector.Reading{Columns: s.Columns, Wake: s.woken.Put})
		if err != nil {
			return nil, err
		}
		s.open, s.offset = opened, split.First
	}
	s.woken.Drain()
	bounded := split
	bounded.Live = false
	switch batch, err := s.open.Read(bounded, types.ChunkRows); {
	case err != nil:
		return nil, err
	case batch != nil:
		if s.skipped == 0 && len(batch.Rejected) > 0 {
			s.firstSkipped = fmt.Sprintf("The first is at position %d of %q: %s.", batch.Rejected[0].Offset, split.ID, batch.Rejected[0].Reason)
		}
		s.offset, s.skipped = batch.Offset, s.skipped+len(batch.Rejected)
		return batch.Chunk, nil
	case !split.Live || s.offset >= split.End:
		s.open.Close()
		s.open, s.splits = nil, s.splits[1:]
	case env.WaitAny(s.env, scanPatience, &s.woken, s.cancel) == env.TimedOut:
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "source %q sent nothing of split %q for %v", s.Relation.Name, split.ID, scanPatience)
	}
	return nil, nil
}

func (s *scan) warn() {
	if s.skipped > 0 {
		s.Warn(sqlerr.New(sqlerr.Warning, "left out %d of the messages of source %q, which cannot be decoded", s.skipped, s.Relation.Name).
			WithDetail("%s", s.firstSkipped).WithHint("A view on the source keeps them all in freshet.rejected_rows."))
		s.skipped = 0
	}
}

func (s *scan) Close() {
	if s.source == nil {
		return
	}
	s.warn()
	if s.open != nil {
		s.open.Close()
	}
	s.source.Close()
	s.source = nil
}
