package txn

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
)

// readers reads one reader after another.
type readers struct {
	present types.Reader
	// next opens the reader that follows, and returns nil at the end.
	next func() (types.Reader, error)
	err  error
}

func (r *readers) Next() (*types.Chunk, error) {
	for r.err == nil {
		if r.present != nil {
			if c, err := r.present.Next(); c != nil || err != nil {
				return c, err
			}
			r.Close()
		}
		r.present, r.err = r.next()
		if r.present == nil {
			break
		}
	}
	return nil, r.err
}

func (r *readers) Close() {
	if r.present != nil {
		r.present.Close()
		r.present = nil
	}
}

// filtered reads what a function leaves of each chunk.
type filtered struct {
	types.Reader
	filter func(*types.Chunk) (*types.Chunk, error)
}

func (f *filtered) Next() (*types.Chunk, error) {
	for {
		c, err := f.Reader.Next()
		if c != nil && err == nil {
			c, err = f.filter(c)
		}
		if err != nil {
			return nil, err
		}
		if c == nil || c.Rows > 0 {
			return c, nil
		}
	}
}

// noRows is an empty table, and a reader of it.
type noRows struct{}

func (noRows) Scan(*catalog.Relation, []int, []rowstore.Range) types.Reader { return noRows{} }
func (noRows) Next() (*types.Chunk, error)                                  { return nil, nil }
func (noRows) Close()                                                       {}
