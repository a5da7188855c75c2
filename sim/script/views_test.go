package script

import (
	"fmt"
	"testing"

	"github.com/freshet-db/freshet/sim/harness"
)

func TestAnswersDifferByNullsAndCopies(t *testing.T) {
	view := harness.Answer{Rows: [][]string{{""}, {"a"}, {"a"}}}
	query := harness.Answer{Rows: [][]string{{"a"}, {""}}, Nulls: []harness.Cell{{Row: 1, Column: 0}}}
	lacks, extra := subtract(lines(query), lines(view))
	if got := fmt.Sprint(lacks, extra); got != `[(NULL)] [("") ("a")]` {
		t.Errorf("got %s", got)
	}
}
