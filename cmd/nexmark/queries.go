package main

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

//go:embed flink.py queries
var assets embed.FS

var defaultQueries = []string{"q0", "q1", "q2", "q3", "q4", "q5", "q7", "q8", "q9", "q15", "q16", "q17", "q18", "q19", "q20"}

// chooseQueries returns the names, or an error if one of them is not a query.
func chooseQueries(names []string) ([]string, error) {
	known, err := fs.Glob(assets, "queries/product/q*.sql")
	if err != nil {
		return nil, err
	}
	for i, file := range known {
		known[i] = strings.TrimSuffix(path.Base(file), ".sql")
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown query %q; choose from %s", name, strings.Join(known, " "))
		}
	}
	return names, nil
}

// productSQL returns one of the embedded files in Freshet's dialect.
func productSQL(name string) string {
	text, err := assets.ReadFile("queries/product/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// streamingSQL returns a query as a job runs it. A query over time windows emits each window once, as it closes.
func streamingSQL(name string) string {
	query := productSQL(name)
	if tumbleCall.MatchString(query) || hopCall.MatchString(query) {
		query += " EMIT ON WINDOW CLOSE"
	}
	return query
}

func sinkStatement(name string) string {
	return "CREATE SINK result AS " + streamingSQL(name) + " WITH (connector = 'blackhole')"
}

// sourceStatements declares the sources over a directory of events.
func sourceStatements(data string) []string {
	statements := strings.SplitAfter(productSQL("sources"), ";")
	statements = statements[:len(statements)-1]
	for i, statement := range statements {
		statements[i] = strings.ReplaceAll(statement, "'${DATA_DIR}", "'"+strings.ReplaceAll(data, "'", "''"))
	}
	return statements
}
