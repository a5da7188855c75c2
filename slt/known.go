package slt

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Known is a list of known failures. An entry names what fails and why. The indented lines under it
// give the answers that the server is known to give, and only those answers are excused:
//
//	# A comment.
//	types/sum.slt:12,40 numeric is not limited to 28 digits.
//	    12 rows (1, 2.5) (2, NULL)
//	    40 error 22003
//
// That entry lists the records whose headers are on lines 12 and 40. They must fail in just that
// way, and the rest of the file must pass. A line may have several answers, of which any will do.
// describeAnswer has the forms of an answer. The other kinds of entry are:
//
//	path reason              The file cannot go on after its first failure, which the answer under it
//	                         locates: by a line, or as in parts/a.slt:7 if an included file has it.
//	[views] path... reason   The entry holds only when queries also run as views.
//	[either] path... reason  SQL leaves the answer open, so the records may also pass.
//
// A path matches the files whose path ends with it.
type Known struct {
	// lines is the list's text without the answers, which entries hold.
	lines   []string
	entries []*knownEntry
}

type knownEntry struct {
	// at is the entry's index in Known.lines.
	at   int
	path string
	// records has the line of each listed record. It is empty if the entry is for the whole file.
	records   []int
	viewsOnly bool
	mayPass   bool
	answers   []knownAnswer
}

// A knownAnswer is one of the indented lines under an entry.
type knownAnswer struct {
	// place is the record's line, after its file if that is not the entry's.
	place string
	text  string
}

// An Observation is the answer with which a listed record failed in one run.
type Observation struct {
	entry  *knownEntry
	answer knownAnswer
}

var (
	entryLine  = regexp.MustCompile(`^(?:\[(views|either)\]\s+)?([^\s:\[]+)(?::([1-9]\d{0,8}(?:,[1-9]\d{0,8})*))?\s+\S`)
	answerLine = regexp.MustCompile(`^\s+((?:\S+:)?\d+) (\S.*)$`)
)

// ParseKnown reads a list of known failures. The name is for error messages.
func ParseKnown(name, text string) (*Known, error) {
	known := &Known{}
	for i, line := range strings.Split(text, "\n") {
		if err := known.addLine(strings.TrimRight(line, " \t\r")); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	return known, nil
}

func (k *Known) addLine(line string) error {
	content := strings.TrimSpace(line)
	switch {
	case content == "" || content[0] == '#':
		k.lines = append(k.lines, line)
		return nil
	case content != line:
		return k.addAnswer(line)
	default:
		return k.addEntry(line)
	}
}

func (k *Known) addEntry(line string) error {
	parts := entryLine.FindStringSubmatch(line)
	if parts == nil {
		return errors.New("expected a path, optional line numbers and a reason")
	}
	tag := parts[1]
	path := parts[2]
	numbers := parts[3]
	entry := &knownEntry{at: len(k.lines), path: filepath.Clean(path), viewsOnly: tag == "views", mayPass: tag == "either"}
	if numbers != "" {
		for number := range strings.SplitSeq(numbers, ",") {
			record, _ := strconv.Atoi(number) // entryLine admits only small numbers.
			entry.records = append(entry.records, record)
		}
	}
	k.entries = append(k.entries, entry)
	k.lines = append(k.lines, line)
	return nil
}

func (k *Known) addAnswer(line string) error {
	parts := answerLine.FindStringSubmatch(line)
	if parts == nil || len(k.entries) == 0 {
		return errors.New("an indented line must follow an entry, and have a line number and an answer")
	}
	answer := knownAnswer{place: parts[1], text: parts[2]}
	entry := k.entries[len(k.entries)-1]
	if !entry.forWholeFile() && !slices.Contains(entry.places(), answer.place) {
		return fmt.Errorf("the entry above does not list line %s", answer.place)
	}
	entry.answers = append(entry.answers, answer)
	return nil
}

// findRecord returns the entry that lists a record, or nil. A nil Known lists nothing.
func (k *Known) findRecord(r Record, views bool) *knownEntry {
	return k.find(r.File, views, func(e *knownEntry) bool { return slices.Contains(e.records, r.Line) })
}

// findFile returns the entry that lists a whole file, or nil.
func (k *Known) findFile(path string, views bool) *knownEntry {
	return k.find(path, views, (*knownEntry).forWholeFile)
}

func (k *Known) find(path string, views bool, wanted func(*knownEntry) bool) *knownEntry {
	if k == nil {
		return nil
	}
	for _, e := range k.entries {
		if wanted(e) && (views || !e.viewsOnly) && strings.HasSuffix("/"+filepath.Clean(path), "/"+e.path) {
			return e
		}
	}
	return nil
}

func (e *knownEntry) forWholeFile() bool { return len(e.records) == 0 }

// places returns the listed records' lines as answers spell them.
func (e *knownEntry) places() (places []string) {
	for _, line := range e.records {
		places = append(places, strconv.Itoa(line))
	}
	return places
}

// answersAt returns the answers that are excused at a place.
func (e *knownEntry) answersAt(place string) (texts []string) {
	for _, answer := range e.answers {
		if answer.place == place {
			texts = append(texts, answer.text)
		}
	}
	return texts
}

// Rewritten returns the list's text with a run's answers in place of the old ones.
// Records that the run did not see fail keep theirs.
func (k *Known) Rewritten(observations []Observation) string {
	observed := map[*knownEntry][]knownAnswer{}
	for _, o := range observations {
		observed[o.entry] = append(observed[o.entry], o.answer)
	}
	lines := slices.Clone(k.lines)
	for _, entry := range k.entries {
		for _, answer := range entry.updatedAnswers(observed[entry]) {
			lines[entry.at] += "\n    " + answer.place + " " + answer.text
		}
	}
	return strings.Join(lines, "\n")
}

func (e *knownEntry) updatedAnswers(observed []knownAnswer) []knownAnswer {
	answers := slices.Clone(observed)
	for _, old := range e.answers {
		replaced := slices.ContainsFunc(observed, func(a knownAnswer) bool { return a.place == old.place || e.forWholeFile() })
		// Where SQL leaves the answer open, one run does not show every answer.
		if !replaced || e.mayPass {
			answers = append(answers, old)
		}
	}
	places := e.places()
	slices.SortFunc(answers, func(a, b knownAnswer) int {
		return cmp.Or(
			cmp.Compare(slices.Index(places, a.place), slices.Index(places, b.place)),
			cmp.Compare(a.place, b.place),
			cmp.Compare(a.text, b.text),
		)
	})
	return slices.Compact(answers)
}
