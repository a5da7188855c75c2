package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A workspace is one run's events and scratch directory. Once it is open, options.data is an
// absolute path, and options.events is the number of events that were found there.
type workspace struct {
	options
	scratch string
	out     io.Writer
	// oneCore confines the server to one core, and each of its jobs to one actor.
	oneCore bool
}

func openWorkspace(o options, out io.Writer) (*workspace, error) {
	scratch, err := os.MkdirTemp("", "nexmark-")
	if err != nil {
		return nil, err
	}
	w := &workspace{options: o, scratch: scratch, out: out}
	if err := w.prepareEvents(); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// withEvents opens another workspace like this one, with that many newly generated events.
func (w *workspace) withEvents(events int64) (*workspace, error) {
	o := w.options
	o.events = events
	o.data = ""
	return openWorkspace(o, w.out)
}

func (w *workspace) close() error { return os.RemoveAll(w.scratch) }

func (w *workspace) printf(format string, args ...any) { _, _ = fmt.Fprintf(w.out, format, args...) }

// prepareEvents generates the events unless they exist, and counts them. Counting also pulls the
// files into the page cache, so that no system that is timed waits for the disk.
func (w *workspace) prepareEvents() (err error) {
	if w.data == "" {
		w.data = filepath.Join(w.scratch, "events")
	}
	w.data, err = filepath.Abs(w.data)
	if err != nil {
		return err
	}
	if _, err := os.Stat(w.data); errors.Is(err, fs.ErrNotExist) {
		if err := generate(w.data, w.events, w.seed); err != nil {
			return err
		}
	}
	var lines lineCounter
	for _, stream := range kindNames {
		if err := w.readStream(stream, func(r io.Reader) error {
			_, err := io.Copy(&lines, r)
			return err
		}); err != nil {
			return err
		}
	}
	w.events = int64(lines)
	return nil
}

// readStream calls read for each file of a stream.
func (w *workspace) readStream(stream string, read func(io.Reader) error) error {
	dir := os.DirFS(filepath.Join(w.data, stream))
	names, err := fs.Glob(dir, "*.json")
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return fmt.Errorf("%s has no %s events; give --data a directory made by `nexmark generate`, or a new one", w.data, stream)
	}
	for _, name := range names {
		file, err := dir.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(read(file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}
