package slt

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// longestRowsShown is the most bytes of rows that an answer spells out.
const longestRowsShown = 100

// describeAnswer returns an answer as the list of known failures records it:
//
//	error 42601                        an error, by its SQLSTATE
//	ok                                 a statement that succeeded
//	count 3                            the same, if it affected rows or gave rows of no columns
//	no rows                            a query's result
//	rows (1, a) (2, "b c")             the same, with a row in each pair of brackets
//	count 12, sha256 9f86d081884c7d65  the same, if it is long
//
// One of these after "as a view: " is the answer of a query's materialized view.
// It returns "" if the server did not answer, as after a timeout. Nothing excuses that.
func (d dialect) describeAnswer(r Record, a Answer) string {
	switch {
	case a.Err != nil:
		return describeError(a.Code)
	case len(a.OIDs) > 0:
		order := r.Sort
		if r.Kind != Query {
			order = rowSort // The record expects no rows, so it has not asked for an order.
		}
		return describeRows(d.arrange(d.table(a, r.Types), order))
	case a.Count > 0:
		return fmt.Sprint("count ", a.Count)
	default:
		return "ok"
	}
}

func describeError(code string) string {
	if code == "" {
		return ""
	}
	return "error " + code
}

var needsNoQuotes = regexp.MustCompile(`^[\w.:+-]+$`)

func describeRows(rows table) string {
	if len(rows) == 0 {
		return "no rows"
	}
	var text strings.Builder
	for _, row := range rows {
		values := make([]string, len(row))
		for i, v := range row {
			values[i] = v.text
			if !needsNoQuotes.MatchString(v.text) {
				values[i] = strconv.Quote(v.text)
			}
		}
		text.WriteString(" (" + strings.Join(values, ", ") + ")")
	}
	if text.Len() <= longestRowsShown {
		return "rows" + text.String()
	}
	digest := sha256.Sum256([]byte(text.String()))
	return fmt.Sprintf("count %d, sha256 %x", len(rows), digest[:8])
}
