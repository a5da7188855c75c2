package upgrade_test

import (
	"fmt"
	"slices"
	"strings"
)

// run runs a script of a kept store, and returns a line for each statement that gave rows.
//
// A statement ends with the first line that ends in a semicolon. It must succeed, unless one of
// these comments stands right before it:
//
//	-- await: a|b;c|d    repeat the query until it gives these rows
//	-- error: 23505      the statement must fail with this SQLSTATE
func (s *server) run(script []byte) (answers []string) {
	s.t.Helper()
	var statement, comment string
	for line := range strings.Lines(string(script)) {
		text := strings.TrimSpace(line)
		if statement == "" && (text == "" || strings.HasPrefix(text, "--")) {
			comment = text
			continue
		}
		statement += line
		if !strings.HasSuffix(text, ";") {
			continue
		}
		statement = strings.TrimSpace(statement)
		if rows, awaits := strings.CutPrefix(comment, "-- await: "); awaits {
			s.await(statement, rows)
		} else if code, fails := strings.CutPrefix(comment, "-- error: "); fails {
			if _, err := s.try(statement); sqlState(err) != code {
				s.t.Fatalf("%s: got %v, want SQLSTATE %s", statement, err, code)
			}
		} else if rows := s.ask(statement); rows != "" {
			answers = append(answers, strings.Join(strings.Fields(statement), " ")+" "+rows)
		}
		statement, comment = "", ""
	}
	if statement != "" {
		s.t.Fatalf("the script ends within a statement: %s", statement)
	}
	return answers
}

// contents returns a line for each relation of the schemas public and side, with all its rows, and
// one for each subscription, with all its changes.
func (s *server) contents() (lines []string) {
	s.t.Helper()
	const relations = `SELECT table_schema || '.' || table_name FROM information_schema.tables
		WHERE table_schema IN ('public', 'side') AND table_type <> 'FOREIGN'`
	for _, name := range sortedRows(s.ask(relations)) {
		lines = append(lines, fmt.Sprint(name, ": ", strings.Join(sortedRows(s.ask("SELECT * FROM "+name)), ";")))
	}
	for _, name := range sortedRows(s.ask("SELECT name FROM rw_subscriptions")) {
		s.ask("DECLARE history SUBSCRIPTION CURSOR FOR " + name + " SINCE BEGIN()")
		var changes []string
		for _, change := range sortedRows(s.ask("FETCH 10000 FROM history")) {
			changes = append(changes, change[:strings.LastIndex(change, "|")]) // without its time
		}
		s.ask("CLOSE history")
		lines = append(lines, fmt.Sprint("the subscription ", name, ": ", strings.Join(changes, ";")))
	}
	return lines
}

func sortedRows(rows string) []string {
	if rows == "" {
		return nil
	}
	return slices.Sorted(strings.SplitSeq(rows, ";"))
}
