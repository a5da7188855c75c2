package slt

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Kind is what a record does.
type Kind uint8

// The kinds. Load replaces an Include by the records of its files.
const (
	StatementOK Kind = iota
	StatementCount
	MustFail
	Query
	Sleep
	Halt
	Include
	Substitution
)

// hasSQL reports whether records of this kind are sent to the server.
func (k Kind) hasSQL() bool {
	return k == StatementOK || k == StatementCount || k == MustFail || k == Query
}

// The orders in which a query's result is compared.
const (
	noSort    = "nosort"
	rowSort   = "rowsort"
	valueSort = "valuesort"
)

// Record is one step of a file.
type Record struct {
	Kind Kind
	// File and Line locate the header.
	File string
	Line int
	SQL  string
	// Expected holds a Query's result lines, or the text of a MustFail's error.
	Expected []string
	// Count is the number of rows that a StatementCount expects.
	Count int64
	// Types has a letter for each column, and Sort is nosort, rowsort or valuesort.
	Types, Sort string
	// Attempts is how often to try, and Wait the pause between attempts or the length of a Sleep.
	Attempts int
	Wait     time.Duration
	// Connection is "" for the file's first connection.
	Connection string
	// OnlyIf and SkipIf hold the labels of the conditions that precede the header.
	OnlyIf, SkipIf []string
	// Glob names an Include's files, and On is the new state of Substitution.
	Glob string
	On   bool
}

// Load parses a file, with the files that it includes in their places.
func Load(path string) ([]Record, error) { return load(path, nil) }

// load is given the files that lead to this one, to catch a cycle.
func load(path string, including []string) ([]Record, error) {
	if slices.Contains(including, filepath.Clean(path)) {
		return nil, fmt.Errorf("%s includes itself", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, err := Parse(path, string(text))
	if err != nil {
		return nil, err
	}
	var records []Record
	for _, r := range parsed {
		if r.Kind != Include {
			records = append(records, r)
			continue
		}
		matches, err := filepath.Glob(filepath.Join(filepath.Dir(path), r.Glob))
		if err != nil || len(matches) == 0 {
			return nil, fmt.Errorf("%s:%d: no file matches %q", path, r.Line, r.Glob)
		}
		slices.Sort(matches)
		for _, match := range matches {
			included, err := load(match, append(including, filepath.Clean(path)))
			if err != nil {
				return nil, err
			}
			records = append(records, included...)
		}
	}
	return records, nil
}

// Parse reads the records of a file's text. The name is for error messages and Record.File.
func Parse(name, text string) ([]Record, error) {
	p := &parser{lines: strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")}
	var records []Record
	var r Record // Lines such as onlyif add to it, until a header completes it.
	for p.next < len(p.lines) {
		words := strings.Fields(p.take())
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		r.File, r.Line = name, p.next
		complete, err := p.header(&r, words)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, r.Line, err)
		}
		if complete {
			records = append(records, r)
			r = Record{}
		}
	}
	return records, nil
}

type parser struct {
	lines []string
	next  int
}

// peek returns the line that is `ahead` after the next one. Past the end, lines are empty.
func (p *parser) peek(ahead int) string {
	if p.next+ahead >= len(p.lines) {
		return ""
	}
	return p.lines[p.next+ahead]
}

func (p *parser) take() string {
	line := p.peek(0)
	p.next++
	return line
}

func (p *parser) takeUntil(done func() bool) (lines []string) {
	for !done() {
		lines = append(lines, p.take())
	}
	return lines
}

// header adds what a header line says to r, and reports whether that completes the record.
func (p *parser) header(r *Record, words []string) (complete bool, err error) {
	if words[0] == "query" || words[0] == "statement" {
		return true, p.sqlRecord(r, words)
	}
	if words[0] == "halt" {
		r.Kind = Halt
		return true, nil
	}
	if len(words) < 2 {
		return false, fmt.Errorf("unknown header %q", words[0])
	}
	switch whole := strings.Join(words, " "); {
	case words[0] == "onlyif":
		r.OnlyIf = append(r.OnlyIf, words[1])
	case words[0] == "skipif":
		r.SkipIf = append(r.SkipIf, words[1])
	case words[0] == "connection":
		if words[1] != "default" {
			r.Connection = words[1]
		}
	case words[0] == "hash-threshold":
		// Ignored: a result is hashed exactly when the expected one is.
	case words[0] == "include":
		r.Kind = Include
		r.Glob = words[1]
		return true, nil
	case words[0] == "sleep":
		r.Kind = Sleep
		r.Wait, err = time.ParseDuration(words[1])
		return true, err
	case whole == "control substitution on" || whole == "control substitution off":
		r.Kind = Substitution
		r.On = words[2] == "on"
		return true, nil
	default:
		return false, fmt.Errorf("unknown header %q", whole)
	}
	return false, nil
}

// sqlRecord reads a statement or query: the rest of its header, its SQL, and what it expects.
func (p *parser) sqlRecord(r *Record, words []string) error {
	words, err := parseRetry(r, words)
	if err != nil {
		return err
	}
	if err := parseExpectation(r, words); err != nil {
		return err
	}
	first := p.take() // The first line is SQL even if it is empty.
	rest := p.takeUntil(func() bool { return p.peek(0) == "" || p.peek(0) == "----" })
	r.SQL = strings.Join(append([]string{first}, rest...), "\n")
	if p.take() != "----" {
		return nil
	}
	switch r.Kind {
	case Query:
		r.Expected = p.takeUntil(func() bool { return p.peek(0) == "" })
	case MustFail:
		// An error's text may hold an empty line, so it takes two to end it.
		r.Expected = append(r.Expected, p.takeUntil(func() bool { return p.peek(0) == "" && p.peek(1) == "" })...)
	default:
		return fmt.Errorf("a statement that succeeds has no result to compare")
	}
	return nil
}

// parseRetry takes a trailing `retry N backoff D` off a header.
func parseRetry(r *Record, words []string) (rest []string, err error) {
	r.Attempts = 1
	at := len(words) - 4
	if at < 1 || words[at] != "retry" || words[at+2] != "backoff" {
		return words, nil
	}
	r.Attempts, err = strconv.Atoi(words[at+1])
	if err != nil || r.Attempts < 1 {
		return nil, fmt.Errorf("retry needs a positive number, not %q", words[at+1])
	}
	r.Wait, err = time.ParseDuration(words[at+3])
	return words[:at], err
}

// parseExpectation reads a header such as `statement count 3` or `query IT rowsort`.
func parseExpectation(r *Record, words []string) (err error) {
	switch {
	case len(words) > 1 && words[1] == "error":
		r.Kind = MustFail
		if len(words) > 2 {
			r.Expected = []string{strings.Join(words[2:], " ")}
		}
	case words[0] == "query":
		r.Kind = Query
		r.Sort = noSort
		if len(words) > 1 {
			r.Types = words[1]
		}
		if len(words) > 2 && (words[2] == rowSort || words[2] == valueSort) {
			r.Sort = words[2]
		}
	case len(words) == 2 && words[1] == "ok":
		r.Kind = StatementOK
	case len(words) == 3 && words[1] == "count":
		r.Kind = StatementCount
		r.Count, err = strconv.ParseInt(words[2], 10, 64)
	default:
		err = fmt.Errorf("unknown header %q", strings.Join(words, " "))
	}
	return err
}
