package pgserver_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var scannedRows = regexp.MustCompile(`Scan (?:big|by_code|pairs) .*rows[=:] ?(\d+)`)

// TestManyKeysAreLookedUp counts the rows that a statement reads of a large table.
func TestManyKeysAreLookedUp(t *testing.T) {
	c := start(t).connect()
	run := func(sql string, args ...any) (lines []string) {
		t.Helper()
		rows, err := c.Query(c.ctx, sql, args...)
		check(t, err)
		for rows.Next() {
			values, err := rows.Values()
			check(t, err)
			lines = append(lines, strings.TrimSpace(fmt.Sprintln(values...)))
		}
		check(t, rows.Err())
		return lines
	}
	run("CREATE TABLE big (id int PRIMARY KEY, code text, v int)")
	run("CREATE TABLE pairs (a int, b varchar(4), PRIMARY KEY (a, b))")
	run("CREATE TABLE few (id bigint, v int)")
	run("INSERT INTO big SELECT i, 'c' || i, i FROM generate_series(1, 5000) i")
	run("INSERT INTO pairs SELECT i / 2, i % 2 FROM generate_series(1, 5000) i")
	run("INSERT INTO few VALUES (7, 1), (7, 1), (9, 2), (NULL, 3), (4294967303, 4), (6000, 5)")
	run("CREATE INDEX by_code ON big (code)")
	run("FLUSH")

	var placeholders []string
	var many []any
	var most []int
	for i := range 150 {
		placeholders = append(placeholders, fmt.Sprintf("$%d", i+1))
		many = append(many, i%120+1)
	}
	for i := range 4000 {
		most = append(most, i+1)
	}
	for _, q := range []struct {
		sql     string
		args    []any
		want    string
		scanned int
	}{
		{"SELECT sum(v) FROM big WHERE id = ANY($1::bigint[])", []any{[]*int64{new(int64(7)), nil, new(int64(7)), new(int64(1<<32 + 9))}}, "7", 1},
		{"SELECT count(*) FROM big WHERE id = ANY($1)", []any{[]int{}}, "0", 0},
		{"SELECT count(*) FROM big WHERE id = ANY($1)", []any{nil}, "0", 0},
		{"SELECT sum(v) FROM big WHERE id = ANY($1)", []any{[][]int{{1, 2}, {3, 4}}}, "10", 4},
		{"SELECT count(*) FROM big WHERE id = ANY($1)", []any{most}, "4000", 5000},
		{"SELECT sum(v) FROM big WHERE code = ANY($1)", []any{[]string{"c5", "c6", "none"}}, "11", 2},
		{"SELECT count(*) FROM big WHERE id IN (" + strings.Join(placeholders, ", ") + ")", many, "120", 120},
		{"SELECT count(*) FROM pairs WHERE a = ANY($1) AND b = '1'", []any{[]int{3, 4}}, "2", 2},
		{"SELECT count(*) FROM pairs WHERE a = ANY($1) AND b = '1'", []any{most}, "2499", 5000},
		{"SELECT count(*) FROM pairs WHERE a = 3 AND b = ANY($1)", []any{[]string{"1", "0", "1", "longer"}}, "2", 2},
		{"SELECT sum(big.v) FROM few JOIN big USING (id)", nil, "23", 2},
		{"SELECT count(*), count(big.v) FROM few LEFT JOIN big USING (id)", nil, "6 3", 2},
		{"SELECT count(*) FROM big LEFT JOIN few USING (id)", nil, "5001", 5000},
		{"SELECT sum(v) FROM big WHERE v > 7 AND id IN (SELECT id FROM few)", nil, "9", 2},
		{"SELECT count(*) FROM big WHERE NOT EXISTS (SELECT FROM few WHERE few.id = big.id)", nil, "4998", 5000},
		{"SELECT count(*) FROM pairs JOIN few ON a = id", nil, "6", 5000},
	} {
		if got := run(q.sql, q.args...); len(got) != 1 || got[0] != q.want {
			t.Errorf("%.80s: got %v, want %s", q.sql, got, q.want)
		}
		explained := strings.Join(run("EXPLAIN ANALYZE "+q.sql, q.args...), "\n")
		if found := scannedRows.FindStringSubmatch(explained); found == nil || found[1] != strconv.Itoa(q.scanned) {
			t.Errorf("%.80s should read %d rows:\n%.600s", q.sql, q.scanned, explained)
		}
	}

	run("BEGIN")
	run("UPDATE big SET v = -few.v FROM few WHERE big.id = few.id")
	run("DELETE FROM big WHERE id = ANY($1)", []int{9, 9, 10})
	run("MERGE INTO big USING (VALUES (7), (9)) s (id) ON big.id = s.id WHEN MATCHED THEN UPDATE SET v = 10 * v WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'new', 0)")
	if got := run("SELECT id, v FROM big WHERE id = ANY($1) ORDER BY id", []int{7, 8, 9, 10, 7}); strings.Join(got, ", ") != "7 -10, 8 8, 9 0" {
		t.Errorf("the transaction sees %v", got)
	}
}
