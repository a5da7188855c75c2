package files

import (
	"errors"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
)

// sampleBytes is how much of each end of a file its mark covers.
const sampleBytes = 4 << 10

// A guard wraps a file's reader, and fails if the file has been replaced by another of the same name.
// The stored offset would otherwise skip the start of the new file.
type guard struct {
	reader connector.SplitReader
	name   string
	file   env.File
	// read marks the file as it was when a batch was last read from it.
	read connector.Mark
	// checked marks it as it was at the last listing that was found to continue that file.
	checked connector.Mark
}

func (g *guard) Read(split connector.Split, maxRows int) (*connector.Batch, error) {
	if size := split.End % connector.Uncounted; split.Version != g.checked.Version || size != g.checked.Size {
		if err := g.check(connector.Mark{Version: split.Version, Size: size}); err != nil {
			return nil, err
		}
	}
	batch, err := g.reader.Read(split, maxRows)
	if batch != nil {
		batch.Mark = g.checked
		g.read = g.checked
	}
	return batch, err
}

func (g *guard) Message(row int) (connector.Message, error) { return g.reader.Message(row) }
func (g *guard) Close()                                     { g.reader.Close() }

// check fails unless the file, as now listed, still starts with what has been read.
func (g *guard) check(listed connector.Mark) (err error) {
	digest, err := g.digest(g.read.Size)
	if err != nil {
		return err
	}
	if digest != g.read.Digest || listed.Size < g.read.Size {
		return errChanged(g.name)
	}
	listed.Digest, err = g.digest(listed.Size)
	if err == nil {
		g.checked = listed
	}
	return err
}

// digest hashes both ends of the file as it was at some size. The start is read last, because a
// bucket's reader caches its last read, and a new file is then read from the start.
func (g *guard) digest(size int64) (uint64, error) {
	if size == 0 {
		return 0, nil
	}
	length := min(size, sampleBytes)
	sample := make([]byte, 2*length)
	for i, offset := range []int64{size - length, 0} {
		part := sample[int64(i)*length:][:length]
		if n, err := g.file.ReadAt(part, offset); n < len(part) && errors.Is(err, io.EOF) {
			return 0, errChanged(g.name)
		} else if n < len(part) {
			return 0, fileError(g.name, err)
		}
	}
	return xxh3.Hash(sample), nil
}
