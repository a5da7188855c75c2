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

// A guard stops a reader from taking an offset into one file for an offset into another of the same name.
type guard struct {
	connector.SplitReader
	name string
	file env.File
	// kept is the file as it was when last read, and listed as it was when last found to agree with that.
	kept, listed connector.Mark
}

func (g *guard) Read(split connector.Split, maxRows int) (*connector.Batch, error) {
	if size := split.End % connector.Uncounted; split.Version != g.listed.Version || size != g.listed.Size {
		if err := g.check(connector.Mark{Version: split.Version, Size: size}); err != nil {
			return nil, err
		}
	}
	batch, err := g.SplitReader.Read(split, maxRows)
	if batch != nil {
		batch.Mark, g.kept = g.listed, g.listed
	}
	return batch, err
}

func (g *guard) check(listed connector.Mark) (err error) {
	digest, err := g.digest(g.kept.Size)
	if err != nil {
		return err
	} else if digest != g.kept.Digest || listed.Size < g.kept.Size {
		return errChanged(g.name)
	}
	listed.Digest, err = g.digest(listed.Size)
	if err == nil {
		g.listed = listed
	}
	return err
}

// digest hashes both ends of the file as it was at some size. The start is read last, as a bucket's reader keeps it.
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
