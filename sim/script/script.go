// Package script runs a user's own statements in the simulator, in place of the workloads. Each statement
// takes effect exactly once, whatever the faults. Each is held to its expected result, if it has one, and each
// materialized view to its query.
package script

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/slt"
)

// maxInputBytes bounds the files that a script's sources bring into the simulation.
const maxInputBytes = 16 << 20

// A Script is a list of statements, and the files that they read.
type Script struct {
	// Path is what the replay command names.
	Path string
	// Records hold one statement each.
	Records []slt.Record
	// Inputs are the files that its sources read.
	Inputs []Input
}

// An Input is a file of the simulated machines.
type Input struct {
	Path string
	Data []byte
}

// Load reads a sqllogictest file or, under any other extension, plain SQL. It copies the
// folders that the script's posix_fs sources name.
func Load(file string) (*Script, error) {
	load := loadSQL
	if isSLT(file) || filepath.Ext(file) == ".test" {
		load = slt.Load
	}
	records, err := load(file)
	if err != nil {
		return nil, err
	}
	script := &Script{Path: file}
	for _, r := range slices.DeleteFunc(records, slt.Record.Skipped) {
		if r.Kind == slt.Halt {
			break
		}
		if err := script.add(r); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", r.File, r.Line, err)
		}
	}
	if len(script.Records) == 0 {
		return nil, fmt.Errorf("%s has no statements", file)
	}
	return script, nil
}

func isSLT(file string) bool {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(file), ".part")) == ".slt"
}

func loadSQL(file string) (records []slt.Record, err error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	lineAt := func(offset int) int { return 1 + strings.Count(text[:min(offset, len(text))], "\n") }
	statements, err := parse.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", file, lineAt(max(sqlerr.From(err).Position-1, 0)), err)
	}
	offset := 0
	for _, statement := range statements {
		offset += strings.Index(text[offset:], statement.Text())
		records = append(records, slt.Record{
			Kind:     slt.StatementOK,
			File:     file,
			Line:     lineAt(offset),
			SQL:      statement.Text(),
			Attempts: 1,
		})
		offset += len(statement.Text())
	}
	return records, nil
}

// add appends a record, as several if it has several statements that must each succeed.
func (s *Script) add(r slt.Record) error {
	if r.Connection != "" {
		return sqlerr.Unsupported("a script with several connections")
	}
	statements, err := parse.Parse(r.SQL)
	if err != nil || len(statements) == 0 || r.Kind == slt.MustFail {
		s.Records = append(s.Records, r) // the server will refuse it too, unless it is no statement
		return nil
	}
	if len(statements) > 1 && r.Kind != slt.StatementOK {
		return sqlerr.Unsupported("a result from several statements")
	}
	for _, statement := range statements {
		switch n := statement.(type) {
		case *parse.Postgres:
			if n.Node.GetCopyStmt().GetIsFrom() {
				return sqlerr.Unsupported("COPY FROM in a script")
			}
		case *parse.CreateTable:
			if err := s.copyInputs(n.With["posix_fs.root"]); err != nil {
				return err
			}
		}
		r.SQL = statement.Text()
		s.Records = append(s.Records, r)
	}
	return nil
}

func (s *Script) copyInputs(root string) error {
	if root == "" {
		return nil
	}
	room := int64(maxInputBytes)
	for _, input := range s.Inputs {
		room -= int64(len(input.Data))
	}
	folder := os.DirFS(root)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		copied := func(input Input) bool { return input.Path == path.Join(root, name) }
		if err != nil || !entry.Type().IsRegular() || slices.ContainsFunc(s.Inputs, copied) {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		room -= info.Size()
		if room < 0 {
			return fmt.Errorf("a script's sources may hold %d MiB at most", maxInputBytes>>20)
		}
		data, err := fs.ReadFile(folder, name)
		s.Inputs = append(s.Inputs, Input{path.Join(root, name), data})
		return err
	})
	if err != nil {
		return fmt.Errorf("copy %s: %w", root, err)
	}
	return nil
}

// beginsWith reports whether a statement's first word is among some in lower case.
func beginsWith(sql string, words ...string) bool {
	end := strings.IndexFunc(sql+" ", func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.Contains(words, strings.ToLower(sql[:end]))
}

func isDDL(sql string) bool {
	return beginsWith(sql, "create", "alter", "drop", "comment", "cancel", "grant", "revoke", "reassign")
}

func isDML(sql string) bool {
	return beginsWith(sql, "insert", "update", "delete", "truncate", "commit", "end")
}

// setsUpSession reports whether a statement must be repeated on a new connection.
func setsUpSession(sql string) bool {
	sql = strings.ToLower(sql)
	return beginsWith(sql, "set", "reset", "use", "prepare", "deallocate", "discard") && !strings.HasPrefix(sql, "set local ") ||
		beginsWith(sql, "select") && strings.Contains(sql, "set_config")
}
