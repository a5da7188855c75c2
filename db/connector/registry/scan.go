package registry

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/posixfs"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

// ScanSource reads what a source holds now, for a one-shot query. It passes over the messages
// that a job would reject, and waits once to learn whether unterminated ones are whole.
func ScanSource(e env.Env, cancel *env.Cancel, r *catalog.Relation, columns []int) (types.Reader, error) {
	source, err := OpenSource(e, r)
	if err != nil {
		return nil, err
	}
	splits, err := source.Splits()
	if err == nil && slices.ContainsFunc(splits, func(s connector.Split) bool { return !s.Settled }) {
		if err = env.Pause(e, cancel, posixfs.SettleTime); err == nil {
			splits, err = source.Splits()
		}
	}
	if err != nil {
		return nil, err
	}
	return &scan{cancel: cancel, source: source, columns: columns, splits: splits}, nil
}

type scan struct {
	cancel  *env.Cancel
	source  connector.Source
	columns []int
	// splits are those still to read; open reads the first.
	splits []connector.Split
	open   connector.SplitReader
}

func (s *scan) Next() (*types.Chunk, error) {
	for len(s.splits) > 0 {
		err := s.cancel.Err()
		if err == nil && s.open == nil {
			s.open, err = s.source.Open(s.splits[0].ID, 0, s.columns)
		}
		if err != nil {
			return nil, err
		}
		switch batch, err := s.open.Read(s.splits[0], types.ChunkRows); {
		case err != nil:
			return nil, err
		case batch == nil:
			s.Close()
			s.splits = s.splits[1:]
		case batch.Chunk.Rows > 0:
			return batch.Chunk, nil
		}
	}
	return nil, nil
}

func (s *scan) Close() {
	if s.open != nil {
		s.open.Close()
		s.open = nil
	}
}
