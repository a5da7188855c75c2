// Package posixfs reads the lines of the files under a directory. Each file is a split, and an
// offset counts bytes. Files may appear and grow, but what has been written must not change.
package posixfs

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// SettleTime is how long a file must keep its size before its unterminated last line is taken.
const SettleTime = time.Second

// Decoder gathers lines into chunks. A line that it refuses adds nothing.
type Decoder interface {
	Add(line []byte) error
	Take() *types.Chunk
}

// Source implements connector.Source.
type Source struct {
	env        env.Env
	root       string
	pattern    *regexp.Regexp
	newDecoder func(columns []int) Decoder
	seen       map[string]sighting
}

// A sighting is when a file was first listed with its size.
type sighting struct {
	size       int64
	since      time.Duration
	terminated bool
	// old says that the file had long been unchanged when it was first listed.
	old bool
}

// New returns the source of the files whose paths under root match a glob.
func New(e env.Env, root, glob string, newDecoder func(columns []int) Decoder) (*Source, error) {
	pattern, err := compileGlob(glob)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid match_pattern: %q", glob).WithHint("Write a glob, such as 'logs/*.json'.")
	}
	return &Source{env: e, root: root, pattern: pattern, newDecoder: newDecoder}, nil
}

// compileGlob understands *, which also matches slashes, **/, ? and classes such as [a-z] and [!a].
func compileGlob(glob string) (*regexp.Regexp, error) {
	var pattern strings.Builder
	for glob != "" {
		part, length := regexp.QuoteMeta(glob[:1]), 1
		switch {
		case strings.HasPrefix(glob, "**/"):
			part, length = "(.*/)?", 3
		case glob[0] == '*':
			part = ".*"
		case glob[0] == '?':
			part = "."
		case glob[0] == '[':
			class, _, closed := strings.Cut(glob[1:], "]")
			if !closed || class == "" || class == "!" {
				return nil, path.ErrBadPattern
			}
			members, negated := strings.CutPrefix(class, "!")
			if part, length = "[", len(class)+2; negated {
				part = "[^"
			}
			part += regexp.QuoteMeta(members) + "]"
		}
		pattern.WriteString(part)
		glob = glob[length:]
	}
	return regexp.Compile("(?s)^" + pattern.String() + "$")
}

// Splits implements connector.Source.
func (s *Source) Splits() ([]connector.Split, error) {
	files, err := s.env.Files().List(s.root)
	if err != nil {
		return nil, fileError(s.root, err)
	}
	var splits []connector.Split
	now, seen := s.env.Monotonic(), make(map[string]sighting, len(s.seen))
	for _, file := range files {
		if !s.pattern.MatchString(file.Path) {
			continue
		}
		last, ok := s.seen[file.Path]
		if !ok || last.size != file.Size {
			last = sighting{size: file.Size, since: now, terminated: file.Size == 0 || s.endsLine(file)}
			last.old = s.seen == nil && s.env.Now().Sub(file.Modified) >= connector.IdleTime
		}
		seen[file.Path] = last
		splits = append(splits, connector.Split{
			ID: file.Path, End: file.Size, Settled: last.terminated || now-last.since >= SettleTime,
			Growing: !last.old && now-last.since < connector.IdleTime,
		})
	}
	s.seen = seen
	return splits, nil
}

// endsLine leaves a file that cannot be read for its reader to report.
func (s *Source) endsLine(file env.FileInfo) bool {
	f, err := s.env.Files().Open(path.Join(s.root, file.Path))
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	var last [1]byte
	n, _ := f.ReadAt(last[:], file.Size-1)
	return n == 1 && last[0] == '\n'
}

// Open implements connector.Source.
func (s *Source) Open(split string, offset int64, columns []int) (connector.SplitReader, error) {
	name := path.Join(s.root, split)
	if extension := path.Ext(name); extension == ".gz" || extension == ".gzip" {
		return nil, sqlerr.Unsupported("a compressed file, such as %q,", name).WithHint("Decompress it, or leave it out with match_pattern.")
	}
	file, err := s.env.Files().Open(name)
	if err != nil {
		return nil, fileError(name, err)
	}
	return &reader{name: name, file: file, decoder: s.newDecoder(columns), offset: offset, filled: offset}, nil
}

func fileError(name string, err error) error {
	code := sqlerr.IOError
	if errors.Is(err, fs.ErrNotExist) {
		code = sqlerr.UndefinedFile
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok && (inner.Path == "." || inner.Path == name) {
		err = inner.Err
	}
	return sqlerr.New(code, "cannot read %q: %v", name, err)
}
