package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/sim/world"
)

const (
	closedOnce   checker = "closed-once"
	lookedUpOnce checker = "looked-up-once"

	// In this workload a row's id is its event time.
	lateness     = 10
	windowLength = 8
	sessionGap   = 5
	matchWithin  = 4
	timedFiles   = 3
)

// A closing is a query whose rows are final once the watermark is some way past their ids.
type closing struct {
	name, query string
	compute     func(bag) bag
	// closedBefore returns the id before which rows are final at a watermark.
	closedBefore func(watermark value) value
}

func windowOf(time value) value { return time / windowLength }

var closings = []closing{
	{
		"tally", fmt.Sprintf("SELECT id / %d AS id, k, count(*) + 100 * count(DISTINCT v) AS v FROM {in} GROUP BY 1, 2", windowLength),
		tallyWindows, windowOf,
	},
	{
		"top", fmt.Sprintf("SELECT DISTINCT ON (id / %[1]d) id / %[1]d AS id, k, v FROM {in} ORDER BY id / %[1]d, v, k", windowLength),
		topOfWindows, windowOf,
	},
	{
		"sessions", fmt.Sprintf("SELECT max(id) OVER w AS id, k, count(*) OVER w AS v FROM {in} WINDOW w AS (PARTITION BY k ORDER BY id SESSION WITH GAP %d)", sessionGap),
		sessionsOf, func(watermark value) value { return watermark - sessionGap },
	},
	{
		"followers", fmt.Sprintf("SELECT a.id, a.k, b.id AS v FROM {in} a LEFT JOIN {in} b ON a.k = b.k AND b.id > a.id AND b.id <= a.id + %d", matchWithin),
		followersOf, func(watermark value) value { return watermark - matchWithin },
	},
}

func tallyWindows(in bag) (out bag) {
	for _, r := range in {
		group := in.where(func(other row) bool { return windowOf(other.id) == windowOf(r.id) && other.k == r.k }).sorted()
		distinct := slices.CompactFunc(group.where(func(other row) bool { return other.v != null }), func(a, b row) bool { return a.v == b.v })
		out = append(out, row{windowOf(r.id), r.k, value(len(group) + 100*len(distinct))})
	}
	return slices.Compact(out.sorted())
}

func topOfWindows(in bag) (out bag) {
	for _, r := range in.sorted() {
		if !slices.ContainsFunc(out, func(top row) bool { return top.id == windowOf(r.id) }) {
			out = append(out, row{windowOf(r.id), r.k, r.v})
		}
	}
	return out
}

func sessionsOf(in bag) (out bag) {
	in = slices.SortedFunc(slices.Values(in), func(a, b row) int { return cmp.Or(cmp.Compare(a.k, b.k), cmp.Compare(a.id, b.id)) })
	for i, r := range in {
		if i+1 == len(in) || in[i+1].k != r.k || in[i+1].id-r.id >= sessionGap {
			size := i + 1 - len(out)
			out = append(out, slices.Repeat(bag{{r.id, r.k, value(size)}}, size)...)
		}
	}
	return out
}

func followersOf(in bag) (out bag) {
	for _, a := range in {
		followers := in.where(func(b row) bool { return a.k != null && a.k == b.k && b.id > a.id && b.id <= a.id+matchWithin })
		if len(followers) == 0 {
			out = append(out, row{a.id, a.k, null})
		}
		for _, b := range followers {
			out = append(out, row{a.id, a.k, b.id})
		}
	}
	return out
}

// closedAt returns what the query has emitted once the watermark has followed all of its input.
func (q closing) closedAt(in bag) bag {
	if len(in) == 0 {
		return nil
	}
	latest := slices.MaxFunc(in, func(a, b row) int { return cmp.Compare(a.id, b.id) })
	return q.compute(in).where(func(r row) bool { return r.id < q.closedBefore(latest.id-lateness) })
}

// create returns the statements for the query's view, and for a keyless copy in which a row that
// was emitted twice shows twice.
func (q closing) create(name, in string) []string {
	return []string{
		fmt.Sprintf("CREATE MATERIALIZED VIEW %s_closing AS %s EMIT ON WINDOW CLOSE", name, strings.ReplaceAll(q.query, "{in}", in)),
		fmt.Sprintf("CREATE MATERIALIZED VIEW %[1]s AS SELECT id + 0 AS id, k, v FROM %[1]s_closing", name),
	}
}

// windows is the workload of event time: files whose rows are never late, and a table with some that are.
type windows struct {
	*world.World
	clock value
	// written is the rows of all files, which overFiles reads.
	written   bag
	overFiles closing
	// overTable has the views of the table that have been created, each under its own name.
	overTable []closing
	attempts  int
	// acknowledged is the rows known to have been inserted, and lookedUp what the temporal join has shown.
	acknowledged, lookedUp bag
}

func newWindows(w *world.World) *windows {
	s := &windows{World: w, clock: 10 * lateness, overFiles: pick(w, closings...)}
	// A long backlog, for the splits to be read in step.
	for range pick(w, 1, 40) {
		s.write()
	}
	return s
}

func (s *windows) schema() []string {
	columns := fmt.Sprintf("(%s, WATERMARK FOR id AS id - %d)", rowColumns, lateness)
	return append([]string{
		"CREATE SOURCE timed_feed " + columns + " " + strings.Replace(sourceClauses, "'/in'", "'/timed'", 1),
		"CREATE TABLE timed " + columns + " APPEND ONLY",
		"CREATE TABLE rates (k bigint PRIMARY KEY, rate bigint)",
		"CREATE MATERIALIZED VIEW rated AS SELECT id, timed.k, rate AS v FROM timed LEFT JOIN rates FOR SYSTEM_TIME AS OF PROCTIME() USING (k)",
	}, s.overFiles.create("closed", "timed_feed")...)
}

func (s *windows) activities() []activity {
	return []activity{
		{"timed producer", time.Second, func(*client) error { s.write(); return nil }},
		{"timed writer", time.Second, s.insert},
		{"window creator", 5 * time.Second, s.createView},
		{"window rescaler", 8 * time.Second, s.rescale},
		{"window reader", 3 * time.Second, func(c *client) error { return s.check(c, false) }},
	}
}

// drawRows moves the clock on, and returns rows that are up to some way behind it.
func (s *windows) drawRows(behind int) (rows bag) {
	s.clock += value(s.Rand.IntN(windowLength))
	for range pick(s.World, 1, 2, 6) {
		rows = append(rows, drawRow(s.World, s.clock-value(s.Rand.IntN(behind+1))))
	}
	return rows
}

func (s *windows) write() {
	var lines []byte
	for _, r := range s.drawRows(lateness) {
		s.written = append(s.written, r)
		lines = fmt.Appendln(lines, strings.ToLower(fmt.Sprintf(`{"id": %v, "k": %v, "v": %v}`, r.id, r.k, r.v)))
	}
	s.Files.Append(fmt.Sprintf("/timed/%d.json", s.Rand.IntN(timedFiles)), lines)
}

func (s *windows) insert(c *client) error {
	rows := s.drawRows(3 * lateness)
	var values []string
	for _, r := range rows {
		values = append(values, r.String())
	}
	_, err := c.atomically("INSERT INTO timed VALUES "+strings.Join(values, ", "), fmt.Sprintf("INSERT INTO rates VALUES (%d, %v)", s.Rand.IntN(7), s.clock))
	if err == nil {
		s.acknowledged = append(s.acknowledged, rows...)
	}
	return err
}

func (s *windows) createView(c *client) error {
	s.attempts++
	if s.attempts > 3 {
		return nil
	}
	q := pick(s.World, closings...)
	q.name = fmt.Sprint(q.name, s.attempts)
	for _, statement := range q.create(q.name, "timed") {
		if _, err := c.query(statement); err != nil {
			return err
		}
	}
	s.overTable = append(s.overTable, q)
	return nil
}

func (s *windows) rescale(c *client) error {
	jobs := []string{"SOURCE timed_feed", "TABLE timed", "MATERIALIZED VIEW rated", "MATERIALIZED VIEW closed_closing"}
	for _, q := range s.overTable {
		jobs = append(jobs, "MATERIALIZED VIEW "+q.name+"_closing")
	}
	return c.inTurn(fmt.Sprintf("ALTER %s SET PARALLELISM = %d", pick(s.World, jobs...), 1+s.Rand.IntN(3)))
}

func (s *windows) verify(c *client) error { return s.check(c, true) }

func (s *windows) check(c *client, complete bool) error {
	if err := s.checkFiles(c, complete); err != nil {
		return err
	}
	return s.checkTable(c, complete)
}

// checkFiles holds the view to the windows up to its newest, which no later row can have changed.
func (s *windows) checkFiles(c *client, complete bool) error {
	bags, err := c.readTogether("closed")
	if err != nil {
		return err
	}
	got, all := bags[0], s.overFiles.closedAt(s.written)
	want := all.where(func(r row) bool { return slices.ContainsFunc(got, func(shown row) bool { return shown.id >= r.id }) })
	switch {
	case !got.equal(want):
		return closedOnce.violated("%s of the files: %s", s.overFiles.name, got.differenceFrom(want))
	case complete && len(got) < len(all):
		return closedOnce.violated("%s of the files has %w: %s", s.overFiles.name, errBehind, got.differenceFrom(all))
	}
	return nil
}

// checkTable needs no patience: a table's watermark reaches its views in the epoch that moved it.
func (s *windows) checkTable(c *client, complete bool) error {
	views, floor, acknowledged := slices.Clone(s.overTable), s.lookedUp, s.acknowledged
	froms := []string{"timed", "rated"}
	for _, q := range views {
		froms = append(froms, q.name)
	}
	bags, err := c.readTogether(froms...)
	if err != nil {
		return err
	}
	table, rated := bags[0], bags[1]
	for i, q := range views {
		if got, want := bags[2+i], q.closedAt(table); !got.equal(want) {
			return closedOnce.violated("%s: %s", q.name, got.differenceFrom(want))
		}
	}
	s.lookedUp = rated
	if len(rated) != len(table) || len(floor.minus(rated)) > 0 {
		return lookedUpOnce.violated("rated has %d rows for %d, and has lost %v", len(rated), len(table), floor.minus(rated))
	}
	if !complete {
		return nil
	}
	return checkLate(c, acknowledged.minus(table))
}

// checkLate checks that some rows, which the table lacks, have been rejected.
func checkLate(c *client, missing bag) error {
	a, err := c.query("SELECT encode(payload, 'escape') FROM freshet.rejected_rows WHERE job = 'timed'")
	for _, text := range a.rows {
		if i := slices.IndexFunc(missing, func(r row) bool { return r.String() == text[0] }); i >= 0 {
			c.driver.Probe("windows: a row was late")
			missing = slices.Delete(missing, i, i+1)
		}
	}
	if err == nil && len(missing) > 0 {
		return nothingVanishes.violated("timed has neither kept nor rejected %v", missing)
	}
	return err
}
