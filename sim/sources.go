package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/sim/world"
)

const (
	// fileIDs is how far apart the ids of different files are.
	fileIDs  = 1000
	maxFiles = 4

	sourceClauses = "WITH (connector = 'posix_fs', posix_fs.root = '/in', match_pattern = '*.json', refresh.interval.sec = '1') " +
		"FORMAT PLAIN ENCODE JSON"
)

// ingesters are the jobs that keep every line of the files: one as it comes, one through an exchange.
var ingesters = []string{"events", "events_by_id"}

// sources is the workload of growing files, in which some lines are bad.
type sources struct {
	*world.World
	// good holds each file's rows in order, and bad the other lines of them all.
	good []bag
	bad  []string
	// taken is the most rows that each ingester is known to have.
	taken map[string]int
}

func newSources(w *world.World) *sources {
	s := &sources{World: w, taken: map[string]int{}}
	w.Files.Append(s.drawLines())
	return s
}

func (*sources) schema() []string {
	return []string{
		fmt.Sprintf("CREATE SOURCE feed (%s) %s", rowColumns, sourceClauses),
		"CREATE MATERIALIZED VIEW events AS SELECT * FROM feed",
		"CREATE MATERIALIZED VIEW events_by_id AS SELECT id, sum(k)::bigint AS k, sum(v)::bigint AS v FROM feed GROUP BY id",
	}
}

func (s *sources) relations() []*relation {
	return []*relation{{name: "events", final: s.allGood}, {name: "feed", final: s.allGood, source: true}}
}

func (s *sources) allGood() bag { return slices.Concat(s.good...) }

func (s *sources) activities() []activity {
	// A foreground CREATE has returned only after taking what the files held.
	for _, job := range ingesters {
		s.taken[job] = len(s.allGood())
	}
	return []activity{
		{"producer", 2 * time.Second, s.produce},
		{"consumer", 3 * time.Second, func(c *client) error { return s.check(c, pick(s.World, ingesters...), false) }},
	}
}

// produce appends in two writes, so that a reader may find half a line.
func (s *sources) produce(c *client) error {
	name, lines := s.drawLines()
	split := s.Rand.IntN(len(lines))
	s.Files.Append(name, lines[:split])
	c.driver.Sleep(s.Between(0, 100*time.Millisecond))
	s.Files.Append(name, lines[split:])
	return nil
}

// drawLines adds lines to the model of some file, and returns them to be written.
func (s *sources) drawLines() (name string, lines []byte) {
	file := s.Rand.IntN(min(len(s.good)+1, maxFiles))
	if file == len(s.good) {
		s.good = append(s.good, nil)
	}
	for range pick(s.World, 1, 2, 8) {
		if s.Chance(0.15) {
			s.bad = append(s.bad, fmt.Sprintf(pick(s.World, `{"id": "bad %d", "k": "bad", "v": "bad"}`, `{"id": %d, "k"`, `line %d`), len(s.bad)))
			lines = fmt.Appendln(lines, s.bad[len(s.bad)-1])
			continue
		}
		r := drawRow(s.World, value(file*fileIDs+len(s.good[file])))
		s.good[file] = append(s.good[file], r)
		lines = fmt.Appendln(lines, strings.ToLower(fmt.Sprintf(`{"id": %v, "k": %v, "v": %v}`, r.id, r.k, r.v)))
	}
	return fmt.Sprintf("/in/%d.json", file), lines
}

func (s *sources) verify(c *client) error {
	for _, job := range ingesters {
		if err := s.check(c, job, true); err != nil {
			return err
		}
	}
	return nil
}

// check looks at what one job has taken and rejected. If complete, that must be everything.
func (s *sources) check(c *client, job string, complete bool) error {
	floor := s.taken[job]
	bags, err := c.readTogether(job)
	if err != nil {
		return err
	}
	got, prefixes := bags[0], bag(nil)
	for file, good := range s.good {
		count := len(got.where(func(r row) bool { return int(r.id)/fileIDs == file }))
		prefixes = append(prefixes, good[:min(count, len(good))]...)
	}
	s.taken[job] = max(s.taken[job], len(got))
	switch {
	case !got.equal(prefixes):
		return sourcesCountOnce.violated("%s is not a prefix of each file: %s", job, got.differenceFrom(prefixes))
	case len(got) < floor:
		return readsAreCurrent.violated("%s has %d rows, after having had %d", job, len(got), floor)
	case complete && len(got) < len(s.allGood()):
		return sourcesCountOnce.violated("%s has %w: %s", job, errBehind, got.differenceFrom(s.allGood()))
	}
	return s.checkRejected(c, job, complete)
}

func (s *sources) checkRejected(c *client, job string, complete bool) error {
	a, err := c.query(fmt.Sprintf("SELECT encode(payload, 'escape') FROM freshet.rejected_rows WHERE job = '%s'", job))
	if err != nil {
		return err
	}
	missing := slices.Clone(s.bad)
	for _, text := range a.rows {
		i := slices.Index(missing, text[0])
		if i < 0 {
			return nothingVanishes.violated("%s rejected %q twice, or without cause", job, text[0])
		}
		missing = slices.Delete(missing, i, i+1)
	}
	if complete && len(missing) > 0 {
		return nothingVanishes.violated("%s has %w: it has not rejected %q", job, errBehind, missing)
	}
	return nil
}
