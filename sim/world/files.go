package world

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

const fileLatency = 200 * time.Microsecond

// Files is a file system that every node sees alike, and whose files only grow.
// It implements env.Files.
type Files struct {
	world    *World
	contents map[string][]byte
	modified map[string]time.Time
}

func newFiles(w *World) *Files {
	return &Files{world: w, contents: map[string][]byte{}, modified: map[string]time.Time{}}
}

// Append adds to the file at an absolute path, creating it and its folders if need be.
func (f *Files) Append(name string, data []byte) {
	f.world.recordIO(name, data)
	f.contents[name] = append(f.contents[name], data...)
	f.modified[name] = startTime.Add(f.world.now)
}

// List implements env.Files.
func (f *Files) List(root string) ([]env.FileInfo, error) {
	f.access(root)
	var files []env.FileInfo
	for _, name := range slices.Sorted(maps.Keys(f.contents)) {
		if relative, inside := strings.CutPrefix(name, path.Clean(root)+"/"); inside {
			files = append(files, env.FileInfo{
				Path:     relative,
				Size:     int64(len(f.contents[name])),
				Modified: f.modified[name],
			})
		}
	}
	if files == nil {
		return nil, &fs.PathError{Op: "open", Path: root, Err: fs.ErrNotExist}
	}
	return files, nil
}

// Open implements env.Files.
func (f *Files) Open(name string) (env.File, error) {
	f.access(name)
	if _, found := f.contents[path.Clean(name)]; !found {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return openFile{f, path.Clean(name)}, nil
}

func (f *Files) access(name string) {
	f.world.recordIO(name, nil)
	f.world.sleep(f.world.delay(fileLatency, 0))
}

type openFile struct {
	files *Files
	name  string
}

func (o openFile) ReadAt(p []byte, offset int64) (int, error) {
	o.files.access(o.name)
	return bytes.NewReader(o.files.contents[o.name]).ReadAt(p, offset)
}

func (openFile) Close() error { return nil }
