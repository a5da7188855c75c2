// Package spill keeps data in scratch files when it does not fit in memory. A File holds chunks. A Space holds
// a transaction's lists of chunks and sorted maps, and moves each to disk as it grows.
//
// Nothing here is durable: a file has no name, and is gone once it is closed or the process ends.
package spill

import (
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

// A File is a list of chunks, called blocks, that are read back by number in any order.
// It is not safe for concurrent use. A Write that fails leaves the earlier blocks as they were.
type File struct {
	scratch env.ScratchFile
	explain func(error) error
	// Block n lies from offsets[n] up to offsets[n+1].
	offsets []int64
	encoded []byte
}

// Create returns an empty file. Every failure of the disk, now or later, goes through explain,
// which tells the user what the file was needed for.
func Create(e env.Env, explain func(error) error) (*File, error) {
	scratch, err := e.Scratch()
	if err != nil {
		return nil, explain(err)
	}
	return &File{scratch: scratch, explain: explain, offsets: []int64{0}}, nil
}

// Write appends a chunk, and returns its number.
func (f *File) Write(chunk *types.Chunk) (block int, err error) {
	f.encoded = types.AppendChunk(f.encoded[:0], chunk)
	written, err := f.scratch.Write(f.encoded)
	block = len(f.offsets) - 1
	f.offsets = append(f.offsets, f.offsets[block]+int64(written))
	if err != nil {
		return 0, f.explain(err)
	}
	return block, nil
}

// Read returns a chunk that was written. The caller may keep it.
func (f *File) Read(block int) (*types.Chunk, error) {
	encoded := make([]byte, f.offsets[block+1]-f.offsets[block])
	if _, err := f.scratch.ReadAt(encoded, f.offsets[block]); err != nil {
		return nil, f.explain(err)
	}
	chunk, _, err := types.DecodeChunk(encoded, nil)
	return chunk, err
}

// Close frees the file's space. It does nothing on nil.
func (f *File) Close() {
	if f != nil {
		_ = f.scratch.Close() // its contents are no longer wanted
	}
}
