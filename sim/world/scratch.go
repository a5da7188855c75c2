package world

import (
	"bytes"

	"github.com/freshet-db/freshet/db/env"
)

// Scratch implements env.Env.
func (n *Node) Scratch() (env.ScratchFile, error) {
	n.world.Files.access(n.name)
	return new(scratchFile), nil
}

type scratchFile struct{ bytes.Buffer }

func (f *scratchFile) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(p, offset)
}

func (*scratchFile) Close() error { return nil }
