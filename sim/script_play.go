package sim

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/slt"
)

const (
	scriptHolds checker = "script-holds"

	// scriptLength is about how long a script's rests add up to, so that a dozen faults fall within it.
	scriptLength = 20 * time.Second
	// aimedStrikes is about how many more fall just as one of its statements is sent.
	aimedStrikes = 8
)

// A player is the workload of a script. It takes the records in order, under faults, and holds each
// to its expectation and each materialized view to its query.
type player struct {
	*simulation
	session    steadySession
	substitute bool
	// searchPaths has the one under which each view's definition was written.
	searchPaths map[string]string
}

func newPlayer(s *simulation) *player {
	for _, input := range s.options.Script.Inputs {
		s.Files.Append(input.Path, input.Data)
	}
	p := &player{simulation: s, session: steadySession{client: s.newClient("script")}, searchPaths: map[string]string{}}
	p.session.setup = []string{"RESET query_mode"}
	if isSLT(s.options.Script.Path) {
		p.session.setup = append(p.session.setup, "SET implicit_flush = true")
	}
	return p
}

func (*player) schema() []string       { return nil }
func (*player) activities() []activity { return nil }

func (p *player) play() {
	records := p.options.Script.Records
	for i, r := range records {
		p.Apart(fmt.Sprint("record ", i), func() {
			p.driver.Sleep(p.Between(0, min(2*scriptLength/time.Duration(len(records)), 3*time.Second)))
			if n := p.nemesis; len(n.faults) > 0 {
				p.maybe(fmt.Sprint(faultActors, "at", i+1), min(aimedStrikes/float64(len(records)), 0.5), n.strikeSoon)
			}
			if err := p.perform(r); err != nil {
				p.Fail(fmt.Errorf("%s:%d: %w", r.File, r.Line, err))
			}
		})
	}
}

func (p *player) perform(r slt.Record) error {
	switch r.Kind {
	case slt.Sleep:
		p.driver.Sleep(r.Wait)
		return nil
	case slt.Substitution:
		p.substitute = r.On
		return nil
	}
	if p.substitute {
		r.SQL = r.Substituted(catalog.DefaultDatabase, p.driver.Now())
	}
	if beginsWith(r.SQL, "declare") && p.session.transaction == nil && r.Kind != slt.MustFail && !p.nemesis.calm {
		p.note("there are no faults from %s:%d on, since a cursor cannot outlive its connection", r.File, r.Line)
		p.calmDown()
	}
	if beginsWith(r.SQL, "drop") {
		if err := p.compareViews(1, false); err != nil {
			return err
		}
	}
	if err := p.expect(r); err != nil || !isDML(r.SQL) && !isDDL(r.SQL) {
		return err
	}
	if err := p.noteSearchPaths(); err != nil {
		return err
	}
	return p.compareViews(0.3, false)
}

// calmDown ends the faults, and outwaits the timeouts that they have set running.
func (p *player) calmDown() {
	p.nemesis.heal()
	p.driver.Sleep(8 * time.Second)
	p.session.disconnect()
	p.session.timeout = calmTimeout
}

func (p *player) expect(r slt.Record) error {
	for attempt := 1; ; attempt++ {
		a, err := p.session.run(r.SQL)
		if errors.Is(err, errAnswerLost) && r.Kind == slt.MustFail {
			return scriptHolds.violated("%s took effect, but should fail", r.SQL)
		} else if errors.Is(err, errAnswerLost) {
			return nil
		}
		count, _ := strconv.ParseInt(a.tag[strings.LastIndex(a.tag, " ")+1:], 10, 64) // a tag may have none
		failure := r.Judge(slt.Answer{OIDs: a.oids, Rows: a.cells(), Count: max(count, int64(len(a.rows))), Err: err, Code: codeOf(err)})
		switch {
		case failure == nil:
			return nil
		case attempt == 1 && r.Attempts > 1 && !p.nemesis.calm:
			// The record's patience was meant for a cluster without faults.
			p.calmDown()
			defer p.nemesis.resume()
		case attempt >= r.Attempts:
			return scriptHolds.violated("%s", strings.TrimSpace(strings.TrimPrefix(failure.String(), ": ")))
		}
		p.driver.Sleep(r.Wait)
	}
}

func (p *player) verify(*client) error {
	p.session.transaction = nil
	p.session.disconnect()
	defer p.session.disconnect()
	return p.compareViews(1, true)
}

// strikeSoon strikes while a statement that is sent now is under way.
func (n *nemesis) strikeSoon() {
	delay, label := n.Between(0, 8*(n.Network.Latency+n.Bucket.Latency)), fmt.Sprint(n.Rand.Uint64())
	n.driver.Go("aimed strike", func() {
		n.driver.Sleep(delay)
		n.Apart(label, n.strike)
	})
}
