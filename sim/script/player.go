package script

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/slt"
)

const (
	scriptHolds promise.Checker = "script-holds"

	// scriptLength is about how long a script's rests add up to, so that a dozen faults fall within it.
	scriptLength = 20 * time.Second
	// aimedStrikes is about how many more fall just as one of its statements is sent.
	aimedStrikes = 8
)

// A Player is the workload of a script. It takes the records in order, under faults, and holds each to its
// expectation and each materialized view to its query.
type Player struct {
	sim        *harness.Simulation
	script     *Script
	session    exactlyOnceSession
	substitute bool
	// searchPaths has the search_path under which each view was defined, by definitionKey.
	searchPaths map[string]string
}

// NewPlayer copies the script's input files into the simulation, and returns its workload.
func NewPlayer(s *harness.Simulation, script *Script) *Player {
	for _, input := range script.Inputs {
		s.World.Files.Append(input.Path, input.Data)
	}
	p := &Player{
		sim:         s,
		script:      script,
		session:     exactlyOnceSession{sim: s, client: s.NewClient("script")},
		searchPaths: map[string]string{},
	}
	p.session.setup = []string{"RESET query_mode"}
	if isSLT(script.Path) {
		p.session.setup = append(p.session.setup, "SET implicit_flush = true", "SET default_conflict_action = 'overwrite'")
	}
	return p
}

// Schema implements harness.Workload. A script creates its own objects, under faults.
func (*Player) Schema() []string { return nil }

// Activities implements harness.Workload. Play takes their place.
func (*Player) Activities() []harness.Activity { return nil }

// Play runs the records, with rests between them. It is the argument for harness.Simulation.Run.
func (p *Player) Play() {
	records := p.script.Records
	for i, r := range records {
		p.sim.World.Apart(fmt.Sprint("record ", i), func() {
			p.sim.Driver.Sleep(p.sim.World.Between(0, min(2*scriptLength/time.Duration(len(records)), 3*time.Second)))
			if p.sim.Nemesis.HasFaults() {
				share := min(aimedStrikes/float64(len(records)), 0.5)
				p.sim.Maybe(fmt.Sprint(harness.FaultActorPrefix, "at", i+1), share, p.sim.Nemesis.StrikeSoon)
			}
			if err := p.perform(r); err != nil {
				p.sim.World.Fail(fmt.Errorf("%s:%d: %w", r.File, r.Line, err))
			}
		})
	}
}

// perform runs one record. It compares all the views before a DROP, which may remove them, and some after any
// other change.
func (p *Player) perform(r slt.Record) error {
	switch r.Kind {
	case slt.Sleep:
		p.sim.Driver.Sleep(r.Wait)
		return nil
	case slt.Substitution:
		p.substitute = r.On
		return nil
	}
	if p.substitute {
		r.SQL = r.Substituted(catalog.DefaultDatabase, p.sim.Driver.Now())
	}
	if beginsWith(r.SQL, "declare") && p.session.transaction == nil && r.Kind != slt.MustFail && !p.sim.Nemesis.Calm {
		p.sim.Note("there are no faults from %s:%d on, since a cursor cannot outlive its connection", r.File, r.Line)
		p.endFaults()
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

// endFaults heals the world, and waits until the timeouts that the faults set running have passed.
func (p *Player) endFaults() {
	p.sim.Nemesis.Heal()
	p.sim.Driver.Sleep(8 * time.Second)
	p.session.client.Disconnect()
	p.session.client.Timeout = calmTimeout
}

// expect runs a record's statement and judges the answer, with as many attempts as the record allows.
func (p *Player) expect(r slt.Record) error {
	for attempt := 1; ; attempt++ {
		a, err := p.session.run(r.SQL)
		if errors.Is(err, errAnswerLost) && r.Kind == slt.MustFail {
			return scriptHolds.Violated("%s took effect, but should fail", r.SQL)
		} else if errors.Is(err, errAnswerLost) {
			return nil
		}
		count, _ := strconv.ParseInt(a.Tag[strings.LastIndex(a.Tag, " ")+1:], 10, 64) // a tag may have none
		failure := r.Judge(slt.Answer{
			OIDs:  a.OIDs,
			Rows:  a.Cells(),
			Count: max(count, int64(len(a.Rows))),
			Err:   err,
			Code:  codeOf(err),
		})
		switch {
		case failure == nil:
			return nil
		case attempt == 1 && r.Attempts > 1 && !p.sim.Nemesis.Calm:
			// The record's number of attempts was chosen for a cluster without faults.
			p.endFaults()
			defer p.sim.Nemesis.Resume()
		case attempt >= r.Attempts:
			return scriptHolds.Violated("%s", strings.TrimSpace(strings.TrimPrefix(failure.String(), ": ")))
		}
		p.sim.Driver.Sleep(r.Wait)
	}
}

// Verify compares every materialized view with its query.
func (p *Player) Verify(*harness.Client) error {
	p.session.transaction = nil
	p.session.client.Disconnect()
	defer p.session.client.Disconnect()
	return p.compareViews(1, true)
}
