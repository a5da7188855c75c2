package slt

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Answer is how a server answered a record.
type Answer struct {
	// Names and OIDs give each column's name and type. Judging a record needs only the types.
	Names []string
	OIDs  []uint32
	// Rows holds text, and nil for NULL.
	Rows [][][]byte
	// Count is the number of rows returned or affected.
	Count int64
	// Err is the failure, and Code its SQLSTATE if the server sent it and is still connected.
	Err  error
	Code string
}

// Skipped reports whether the record's conditions exclude it.
func (r Record) Skipped() bool { return dialectOf(r.File).skips(r) }

// Substituted returns the record's SQL as it reads under `control substitution on`.
func (r Record) Substituted(database string, now time.Time) string {
	replacer := strings.NewReplacer(
		`\\`, `\`,
		`\$`, `$`,
		"$__DATABASE__", database,
		"$__NOW__", strconv.FormatInt(now.UnixNano(), 10),
	)
	return replacer.Replace(r.SQL)
}

// Judge returns nil if an answer is what the record expects. It is for callers that have a
// connection of their own, such as the simulator.
func (r Record) Judge(a Answer) *Failure { return dialectOf(r.File).judge(r, a) }

func (d dialect) judge(r Record, a Answer) *Failure {
	switch {
	case r.Kind == MustFail && a.Err == nil:
		return &Failure{Reason: "succeeded, but should fail"}
	case r.Kind == MustFail && a.Code != "" && errorMatches(a.Code, r.Expected):
		return nil
	case a.Err != nil:
		return &Failure{Reason: a.Err.Error()}
	case r.Kind == StatementCount && a.Count != r.Count:
		return &Failure{Reason: fmt.Sprintf("%d rows, but should be %d", a.Count, r.Count)}
	case r.Kind != Query:
		return nil
	}
	rows := d.table(a, r.Types)
	if lines, ok := d.compare(d.arrange(rows, r.Sort), r.Expected); !ok {
		return &Failure{Reason: "wrong result", Expected: r.Expected, Got: lines}
	}
	return nil
}
