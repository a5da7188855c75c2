package console

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// crowdedFixture has ten tables and a tangle of views, a tenth of which backfill and a tenth lag.
func crowdedFixture(t testing.TB, jobs int) *fixture {
	const tables = 10
	var rows, edges, backfills strings.Builder
	for id := 1; id <= jobs; id++ {
		kind, state, lag := "materialized view", "running", 0
		switch {
		case id <= tables:
			kind = "table"
		case id%10 == 0:
			state = "backfilling"
			fmt.Fprintf(&backfills, "\n%d | 1 | job_1 | %d | 1000 | f", id, id)
		case id%10 == 1:
			lag = id
		}
		fmt.Fprintf(&rows, "\n%d | dev | public | job_%d | %s | %s | 4 | 4 | 256 | %d | %d", id, id, kind, state, id*37%1000, lag)
		if id > tables {
			for _, input := range []int{id / 3, 1 + id%tables} {
				fmt.Fprintf(&edges, "\n%d | %d | job_%d | table | %d | %d", id, input, input, id, lag)
			}
		}
	}
	f := newFixture(t)
	f.merge("jobs\nid | database | schema | name | kind | state | policy | parallelism | max_parallelism | rows_in_per_second | freshness_seconds" + rows.String() +
		"\n\njob_inputs\njob_id | input_id | input | input_kind | rows_per_second | lag_seconds" + edges.String() +
		"\n\nbackfills\njob_id | upstream_id | upstream | rows_done | rows_total | done" + backfills.String())
	return f
}

func TestTheLastOf500JobsCanBeReached(t *testing.T) {
	term := crowdedFixture(t, 500).terminal(80, 24)
	for _, keys := range []string{"2 G", "3 G", "4 / job_500 enter G"} {
		term.press(keys)
		if !strings.Contains(term.screen(), "job_500") {
			t.Errorf("after %s:\n%s", keys, term.screen())
		}
	}
}

// Benchmark500Jobs times, on each screen, a key and its frame, and a new reading and its frame.
func Benchmark500Jobs(b *testing.B) {
	f := crowdedFixture(b, 500)
	term := f.terminal(160, 50)
	for range 120 {
		f.now = f.now.Add(time.Second)
		term.wait(time.Second)
	}
	for i, tab := range term.tabs[:4] {
		term.press(fmt.Sprint(i + 1))
		b.Run(tab.name+"/key", func(b *testing.B) {
			for n := 0; b.Loop(); n++ {
				term.press([]string{"down", "up"}[n/100%2])
			}
		})
		b.Run(tab.name+"/reading", func(b *testing.B) {
			for b.Loop() {
				term.wait(time.Second)
				term.View()
			}
		})
	}
	term.press("3 /")
	b.Run("Jobs/filter", func(b *testing.B) {
		for n := 0; b.Loop(); n++ {
			term.press([]string{"4", "backspace"}[n%2])
		}
	})
}
