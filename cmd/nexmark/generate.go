package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const filesPerStream = 2

// generate writes a deterministic event stream as JSON lines to dir/person, dir/auction and
// dir/bid. Each holds two files that take rows in turn, so both span the whole run in time order.
func generate(dir string, events int64, seed uint64) (err error) {
	var streams [len(kindNames)]stream
	for k, name := range kindNames {
		defer func() { err = errors.Join(err, streams[k].close()) }()
		if err := streams[k].create(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	site := newSite(seed)
	for range events {
		k, line := site.next()
		if err := streams[k].write(line); err != nil {
			return err
		}
	}
	return nil
}

// A stream writes each line to the next of its files, in turn.
type stream struct {
	files   []*os.File
	writers []*bufio.Writer
	lines   int
}

func (s *stream) create(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for i := range filesPerStream {
		f, err := os.Create(filepath.Join(dir, fmt.Sprintf("part-%d.json", i)))
		if err != nil {
			return err
		}
		s.files = append(s.files, f)
		s.writers = append(s.writers, bufio.NewWriterSize(f, 1<<20))
	}
	return nil
}

func (s *stream) write(line []byte) error {
	_, err := s.writers[s.lines%len(s.writers)].Write(line)
	s.lines++
	return err
}

func (s *stream) close() (err error) {
	for i, f := range s.files {
		err = errors.Join(err, s.writers[i].Flush(), f.Close())
	}
	return err
}
