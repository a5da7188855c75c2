package slt

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Known is a list of expected failures. Each line has one of these forms:
//
//	path reason             the file fails
//	path:12,40 reason       the records whose headers are on these lines fail; the rest must pass
//	[views] path... reason  as above, but only when queries run as views
//	[either] path... reason SQL leaves the answer open, so the records may pass or fail
//	# a comment
//
// A path matches the files whose path ends with it. Whatever else is listed and passes is a failure.
// A listed `statement error` is not run at all unless it is a query, since it might take effect.
type Known struct{ entries []knownEntry }

type knownEntry struct {
	path string
	// line is 0 for the whole file.
	line              int
	viewsOnly, either bool
}

var knownLine = regexp.MustCompile(`^(?:\[(views|either)\]\s+)?([^\s:\[]+)(?::(\d+(?:,\d+)*))?\s+\S`)

// ParseKnown reads a list of expected failures. The name serves errors.
func ParseKnown(name, text string) (*Known, error) {
	known := &Known{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		parts := knownLine.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf("%s:%d: expected a path, optional line numbers and a reason", name, i+1)
		}
		for number := range strings.SplitSeq(parts[3], ",") {
			at, _ := strconv.Atoi(number) // No number gives 0, the whole file.
			known.entries = append(known.entries, knownEntry{path: filepath.Clean(parts[2]), line: at, viewsOnly: parts[1] == "views", either: parts[1] == "either"})
		}
	}
	return known, nil
}

func (k *Known) lists(path string, line int, views bool) bool {
	return k.find(path, line, views) != nil
}

func (k *Known) find(path string, line int, views bool) *knownEntry {
	if k == nil {
		return nil
	}
	for i, e := range k.entries {
		if e.line == line && (views || !e.viewsOnly) && strings.HasSuffix("/"+filepath.Clean(path), "/"+e.path) {
			return &k.entries[i]
		}
	}
	return nil
}
