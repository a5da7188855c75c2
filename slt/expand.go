package slt

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Expand turns names into the paths of test files. A name is a test file, a folder of *.slt and
// *.test files, or a *.txt list with a name on each line. It is looked for where it says, then in
// the corpus folder unless that is "". A list's names are relative to the list's own folder.
// The subfolders risingwave and sqlite count as part of either folder.
func Expand(names []string, corpus string) ([]string, error) {
	var paths []string
	for _, name := range names {
		path := name
		info, err := os.Stat(path)
		if err != nil && corpus != "" {
			path, info, err = find(corpus, name)
		}
		found := []string{path}
		switch {
		case err != nil:
		case info.IsDir():
			found, err = filesIn(path)
		case filepath.Ext(path) == ".txt":
			found, err = filesListedIn(path)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

// find looks for a name in a folder, and in the subfolders by which the corpus is laid out.
func find(folder, name string) (string, fs.FileInfo, error) {
	for _, family := range []string{"", "risingwave", "sqlite"} {
		path := filepath.Join(folder, family, name)
		if info, err := os.Stat(path); err == nil {
			return path, info, nil
		}
	}
	return "", nil, fmt.Errorf("%s is not in %s", name, folder)
}

func filesIn(folder string) (paths []string, err error) {
	err = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if extension := filepath.Ext(path); extension == ".slt" || extension == ".test" {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

func filesListedIn(list string) (paths []string, err error) {
	text, err := os.ReadFile(list)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		path, _, err := find(filepath.Dir(list), line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", list, err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}
