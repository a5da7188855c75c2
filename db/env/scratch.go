package env

import (
	"errors"
	"io"
	"os"
)

// ScratchFile is local room for what does not fit in memory. Writes append. It has no name, so it
// is gone once it is closed or the process ends.
type ScratchFile interface {
	io.Writer
	io.ReaderAt
	io.Closer
}

func (*realEnv) Scratch() (ScratchFile, error) {
	file, err := os.CreateTemp("", "freshet-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
