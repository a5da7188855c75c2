package stream

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/planversion"
	"github.com/freshet-db/freshet/db/types"
)

var rangeTables = []string{
	"CREATE TABLE t (g int, x int, y int, f float8)",
	"CREATE TABLE u (g int, x int, y int, f float8)",
}

// rangeQueries each have a range join.
func rangeQueries() (queries []string) {
	conditions := []string{
		"t.x < u.x", "t.g = u.g AND t.x >= u.x AND t.y <> u.y", "t.x BETWEEN u.x - 1 AND u.x + 2",
		"t.x > u.x AND t.x < u.y", "u.x BETWEEN t.x AND t.y AND t.g IS NOT DISTINCT FROM u.g",
		"t.x <= u.y AND u.x < t.y", "t.x >= u.x AND (u.y IS NULL OR t.x < u.y)", "(t.f > u.f) IS NOT TRUE AND t.y <> u.y",
		"t.x BETWEEN u.x AND u.y * 1.5", "12 / coalesce(t.x, 0) BETWEEN coalesce(u.x, 1) AND 20 / coalesce(u.y, 0)", "t.f >= u.x AND 6 / t.y > u.y",
		"abs(t.f - u.f) <= 1", "t.x - u.x BETWEEN -1 AND 2", "t.g = u.g AND t.x = u.x + 1",
	}
	for _, on := range conditions {
		for _, kind := range []string{"INNER", "LEFT", "FULL"} {
			queries = append(queries, fmt.Sprintf("SELECT t.g, t.y, u.g AS ug FROM t %s JOIN u ON %s", kind, on))
		}
		queries = append(queries,
			fmt.Sprintf("SELECT g, x FROM t WHERE EXISTS (SELECT FROM u WHERE %s)", on),
			fmt.Sprintf("SELECT g, x FROM t WHERE NOT EXISTS (SELECT FROM u WHERE %s)", on))
	}
	for _, op := range []string{"<", "<=", ">=", ">"} {
		queries = append(queries,
			"SELECT x FROM t WHERE x "+op+" (SELECT avg(x) * 1.1 FROM u)",
			"SELECT x, f "+op+" (SELECT max(f) FROM u WHERE u.g = t.g) FROM t",
			"SELECT t.x, u.y FROM t ASOF LEFT JOIN (SELECT g, x, max(y) AS y FROM u GROUP BY g, x) u ON t.g = u.g AND t.x "+op+" u.x")
	}
	return append(queries,
		"SELECT x FROM t WHERE x BETWEEN (SELECT min(y) + 1 FROM u) AND (SELECT avg(x) FROM u)",
		"SELECT x FROM t WHERE x > (SELECT x FROM u WHERE y = 1 AND g = 1)",
		"SELECT x FROM t WHERE y = 1 OR 6 / x > (SELECT 20 / min(y) FROM u WHERE x = 3)",
		"SELECT x FROM t WHERE x <= (SELECT count(*) FROM u WHERE u.g = t.g AND y > 4)",
		"SELECT x FROM t WHERE x <> (SELECT count(*) FROM u WHERE y > 4)",
		"SELECT x FROM t WHERE (x < (SELECT max(x) FROM u WHERE u.g = t.g AND y = 2)) IS NOT TRUE",
		"SELECT x, x IS NULL OR x < m AS below, CASE WHEN m IS NULL THEN 0 WHEN x = m THEN 1 END FROM t, (SELECT sum(x) AS m FROM u WHERE y = 2 AND g = 1) s",
		"SELECT x, m IS NULL OR x < m FROM t, (SELECT sum(x) AS m FROM u WHERE y = 2 AND g = 1) s",
		"SELECT x > (SELECT avg(x) FROM u) AS a, y < (SELECT max(y) FROM u WHERE u.g = t.g) AS b FROM t",
		"SELECT g FROM t GROUP BY g HAVING sum(x) > (SELECT sum(y) / 3 FROM u)",
	)
}

// A summedJob adds up all that a job has emitted, and its errors.
type summedJob struct {
	*exampleJob
	sum, errors map[string]int64
}

// newSummedJob runs a query in pages of four rows. Unless ranged, its joins try every pair.
func newSummedJob(t *testing.T, statements []string, ranged bool) summedJob {
	j := summedJob{newExampleJob(statements), map[string]int64{}, map[string]int64{}}
	ranges := 0
	j.plan.Walk(func(n *plan.Node) {
		if n.Join != nil && n.Join.Range != nil {
			ranges++
			if !ranged {
				n.Join.Range = nil
				planversion.ChooseLayouts(n)
			}
		}
	})
	if ranges == 0 {
		t.Fatal("the plan has no range join")
	}
	j.host.chunkRows = 3
	j.start()
	return j
}

func (j summedJob) step(t *testing.T, actions string) {
	j.checkpoint(actions)
	for _, change := range j.emitted {
		addCount(j.sum, change[1:], map[byte]int64{'+': 1, '-': -1}[change[0]])
		if j.sum[change[1:]] < 0 {
			t.Fatalf("%s retracts a row that was not emitted", change)
		}
	}
	for code, count := range j.host.errors {
		addCount(j.errors, code, count)
	}
}

// randomChanges inserts, deletes and updates some of a table's rows.
func randomChanges(r *rand.Rand, rows *[][]string) (changes string) {
	value := func(column int) string {
		switch {
		case r.IntN(10) == 0:
			return "NULL"
		case column == 0:
			return fmt.Sprint(r.IntN(2))
		case column == 3:
			return []string{"NaN", "Infinity", "-Infinity", "-0", "0", "0.5", "1", "2.1", "3.1", "7"}[r.IntN(10)]
		}
		return fmt.Sprint(r.IntN(12) - 2)
	}
	for range 1 + r.IntN(6) {
		row := []string{value(0), value(1), value(2), value(3)}
		if len(*rows) > 0 && r.IntN(2) == 0 {
			i, column := r.IntN(len(*rows)), r.IntN(len(row))
			row = slices.Clone((*rows)[i])
			changes += " -(" + strings.Join(row, ", ") + ")"
			*rows = slices.Delete(*rows, i, i+1)
			if r.IntN(3) == 0 {
				continue
			}
			row[column] = value(column)
		}
		changes += " +(" + strings.Join(row, ", ") + ")"
		*rows = append(*rows, row)
	}
	return changes
}

func retractions(rows [][]string) (changes string) {
	for _, row := range rows {
		changes += " -(" + strings.Join(row, ", ") + ")"
	}
	return changes
}

func TestRangeJoinsAgreeWithTryingEveryPair(t *testing.T) {
	for seed, query := range rangeQueries() {
		t.Run(query, func(t *testing.T) {
			statements := append(slices.Clip(rangeTables), query)
			ranged, plain := newSummedJob(t, statements, true), newSummedJob(t, statements, false)
			if seed%2 == 0 {
				ranged.host.overflowBytes = 500
			}
			r := rand.New(rand.NewPCG(uint64(seed), 2))
			var left, right [][]string
			for range 16 {
				actions := "t" + randomChanges(r, &left) + "; u" + randomChanges(r, &right)
				ranged.step(t, actions)
				plain.step(t, actions)
				// With witnesses, only a row that has no match counts an error.
				errorsAgree := maps.Equal(ranged.errors, plain.errors) || strings.Contains(query, "EXISTS") && len(plain.errors) > 0
				if !maps.Equal(ranged.sum, plain.sum) || !errorsAgree {
					t.Fatalf("after %s\n got %v %v\nwant %v %v", actions, ranged.sum, ranged.errors, plain.sum, plain.errors)
				}
				[]func(){ranged.evict, ranged.start, func() {}, func() {}}[r.IntN(4)]()
			}
			ranged.step(t, "u"+retractions(right))
			ranged.step(t, "t"+retractions(left))
			if stored := ranged.host.store.entries(); len(ranged.sum)+len(ranged.errors) > 0 || stored > 2 {
				t.Errorf("empty tables leave %v, errors %v and %d entries", ranged.sum, ranged.errors, stored)
			}
		})
	}
}

func TestWitnessesThatAreNeverRetracted(t *testing.T) {
	j := newSummedJob(t, []string{
		rangeTables[0], "CREATE TABLE u (x int, y int) APPEND ONLY",
		"SELECT x FROM t WHERE NOT EXISTS (SELECT FROM u WHERE u.x > t.x AND 6 / u.y > t.y)",
	}, true)
	for _, line := range [][2]string{
		{"t +(0, 1, 1) +(0, 5, 1) +(0, 5, 1)", "+(1) +(5) +(5)"},
		{"u +(9, 0)", "nothing; errors +3"},
		{"u +(3, 2)", "-(1); errors -1"},
		{"t -(0, 1, 1) -(0, 5, 1)", "-(5); errors -1"},
		{"u +(7, 1); t +(0, 1, 1)", "-(5); errors -1"},
	} {
		if got := j.checkpoint(line[0]); got != line[1] {
			t.Errorf("%s gives %s, want %s", line[0], got, line[1])
		}
		j.start()
	}
}

// After a restart, a change reads and writes a few pages of two large tables, and emits only what it alters.
func TestRangeJoinsTouchOnlyWhatChanges(t *testing.T) {
	const rows, mostReads, mostWrites, mostEmitted = 2000, 30, 100, 12
	var left, right strings.Builder
	for i := range rows {
		fmt.Fprintf(&left, " +(1, %d, %d, 0)", 10*i, 10*i+15)
		fmt.Fprintf(&right, " +(1, %d, %d, 0)", 10*i+5, 10*i+20)
	}
	for _, query := range []string{
		"SELECT t.x, u.x AS ux FROM t JOIN u ON t.x BETWEEN u.x AND u.x + 10",
		"SELECT t.x, u.x AS ux FROM t FULL JOIN u ON t.g = u.g AND abs(t.x - u.x) < 10",
		"SELECT t.x, u.x AS ux FROM t LEFT JOIN u ON t.x BETWEEN u.x AND u.y",
		"SELECT t.x, u.x AS ux FROM t JOIN u ON t.x < u.y AND u.x < t.y",
		"SELECT t.x, u.x AS ux FROM t JOIN u ON t.x BETWEEN u.x + 19980 AND 90000 - u.x",
		"SELECT x FROM t WHERE NOT EXISTS (SELECT FROM u WHERE t.x BETWEEN u.x AND u.y)",
		"SELECT x FROM t WHERE EXISTS (SELECT FROM u WHERE u.x < t.x AND u.y <> t.y)",
		"SELECT x FROM t WHERE NOT EXISTS (SELECT FROM u WHERE u.x > t.x + 1 AND u.y <> t.y)",
		"SELECT x FROM t WHERE x > (SELECT avg(x) FROM u)",
		"SELECT x FROM t WHERE x < (SELECT avg(x) * 1.9 FROM u WHERE u.g = t.g)",
		"SELECT x FROM t WHERE x BETWEEN (SELECT count(*) FROM u) AND (SELECT avg(y) FROM u)",
		"SELECT x FROM t WHERE x > (SELECT count(*) FROM u WHERE u.g = t.g)",
		"SELECT x, CASE WHEN x > (SELECT avg(x) FROM u) THEN 'high' END FROM t",
		"SELECT x FROM t WHERE x > (SELECT avg(x) FROM u WHERE u.g = t.g) OR y < (SELECT count(*) FROM u)",
		"SELECT t.x FROM t, u, u w WHERE t.x BETWEEN u.x AND u.x + 10 AND u.y BETWEEN w.x - 9 AND w.x",
		"SELECT t.x, u.x AS ux FROM t ASOF JOIN u ON t.g = u.g AND t.x >= u.x",
		"SELECT t.x, u.x AS ux FROM t ASOF LEFT JOIN u ON t.x < u.x",
	} {
		t.Run(query, func(t *testing.T) {
			j := newExampleJob(append(slices.Clip(rangeTables), query))
			j.host.chunkRows = 256
			j.start()
			j.checkpoint("t" + left.String() + "; u" + right.String())
			for _, change := range []string{"t +(1, 9001, 9002, 0)", "u +(1, 9002, 9012, 0)", "u -(1, 9002, 9012, 0)", "t -(1, 9001, 9002, 0)"} {
				store := j.host.store
				j.start()
				store.reads, store.writes = 0, 0
				j.checkpoint(change)
				if store.reads > mostReads || store.writes > mostWrites || len(j.emitted) > mostEmitted {
					t.Errorf("%s: %d reads, %d writes and %d rows emitted", change, store.reads, store.writes, len(j.emitted))
				}
			}
		})
	}
}

// The pages that one change alters need not fit in memory together.
func TestRangeJoinStreamsAChangeToEveryRow(t *testing.T) {
	const rows = 1500
	var left strings.Builder
	for i := range rows {
		fmt.Fprintf(&left, " +(1, %d, 0, 0)", i)
	}
	for _, query := range []string{
		"SELECT t.x, u.g FROM t LEFT JOIN u ON t.x BETWEEN u.x AND u.y",
		"SELECT x FROM t WHERE EXISTS (SELECT FROM u WHERE t.x BETWEEN u.x AND u.y)",
	} {
		j := newExampleJob(append(slices.Clip(rangeTables), query))
		j.host.chunkRows = 128
		j.start()
		j.checkpoint("t" + left.String())
		last := len(j.pipelines) - 1
		whole := j.pipelines[last].MemoryBytes()
		j.host.overflowBytes = int(whole / 8)
		j.start()
		var shown, most int64
		j.pipelines[last] = must(NewPipeline(j.plan.Fragments[last].Root, j.host, func(c *types.Chunk) error {
			for row := range c.Rows {
				shown += max(c.Op(row).Weight(), 0)
			}
			most = max(most, j.pipelines[last].MemoryBytes())
			return nil
		}))
		j.checkpoint("u +(1, 0, 9999, 0)")
		if shown != rows || most > 2*whole/3 {
			t.Errorf("%s: %d rows are shown, and %d of %d bytes were held", query, shown, most, whole)
		}
	}
}

func TestRangeJoinFreesWhatAWatermarkExpires(t *testing.T) {
	statements := []string{
		"CREATE TABLE a (at int, WATERMARK FOR at AS at) APPEND ONLY",
		"CREATE TABLE b (at int, WATERMARK FOR at AS at) APPEND ONLY",
		"SELECT a.at, b.at AS partner FROM a LEFT JOIN b ON a.at BETWEEN b.at - 2 AND b.at + 1",
	}
	ranged, plain := newSummedJob(t, statements, true), newSummedJob(t, statements, false)
	r := rand.New(rand.NewPCG(1, 2))
	for now := 0; now < 400; now += 2 {
		actions := fmt.Sprintf("a +(%d) +(%d); b +(%d); watermark a %d; watermark b %[4]d", now+r.IntN(9), now+r.IntN(9), now+r.IntN(9), now)
		ranged.step(t, actions)
		plain.step(t, actions)
		if r.IntN(20) == 0 {
			ranged.start()
		}
		if entries, held := ranged.host.store.entries(), ranged.pipelines[len(ranged.pipelines)-1].MemoryBytes(); entries > 60 || held > 16<<10 {
			t.Fatalf("at %d, %d entries are stored and %d bytes are held", now, entries, held)
		}
	}
	if !maps.Equal(ranged.sum, plain.sum) {
		t.Errorf("got %v\nwant %v", ranged.sum, plain.sum)
	}
}
