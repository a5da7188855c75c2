package workload

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

const (
	rollingStep  = 15 * time.Minute
	rollingTicks = int64(7 * 24 * time.Hour / rollingStep)
	rollingView  = `CREATE MATERIALIZED VIEW rolling AS SELECT gs.ts
		FROM generate_series('2025-04-01 00:00:00'::timestamptz, now(), INTERVAL '15 minutes') AS gs(ts)
		WHERE gs.ts >= now() - INTERVAL '7 days'`
	// Ticks are numbered from the dawn of the simulated world.
	tickNumber = "(extract(epoch FROM %s - '2030-01-01'::timestamptz) / 900)::bigint"
)

// month takes a cluster through 30 days. Its idle time is skipped, by setting every clock forward.
type month struct {
	sim     *harness.Simulation
	skipped time.Duration
}

func TestARollingWeekThroughAMonthOfCrashes(t *testing.T) {
	// One process, since a month of heartbeats between many is costly. The workload "clock" has those.
	s := harness.NewSingleProcess(world.New(3, world.Options{TimeLimit: 12 * time.Hour}), node.Config{})
	if err := s.Drive((&month{sim: s}).drive); err != nil {
		t.Fatal(err)
	}
	if steps := s.World.Probes()["meta.clock_step"]; steps < 2000 || steps > 4000 {
		t.Errorf("the views took %d steps for the clock, which is not about one a tick", steps)
	}
}

func (m *month) drive() error {
	driver := m.sim.Driver
	m.sim.Cluster.StartAll()
	c := m.sim.NewClient("reader")
	m.skipTo(0)
	if err := m.sim.Eventually(c.Connect); err != nil {
		return err
	}
	if _, err := c.Query(rollingView); err != nil {
		return err
	}
	for tick := int64(1); tick <= int64(30*24*time.Hour/rollingStep); tick++ {
		if m.sim.World.Chance(0.002) {
			for _, machine := range m.sim.Cluster.Machines {
				m.sim.Cluster.Kill(machine, 0)
			}
			tick += m.sim.World.Rand.Int64N(100)
		}
		m.skipTo(tick)
		if m.sim.World.Chance(0.03) {
			// The leader notices the time within two seconds, so some of these come in the middle of its step.
			driver.Sleep(m.sim.World.Between(0, 2*time.Second))
			m.sim.Cluster.Kill(world.Pick(m.sim.World, m.sim.Cluster.Machines...), 0)
		}
		m.restart()
		driver.Sleep(2 * time.Second)
		if err := m.sim.Eventually(func() error { return checkRolling(c, tick) }); err != nil {
			return err
		}
	}
	return nil
}

// skipTo sets the clocks to halfway between a tick and the next, where their drift makes no difference.
func (m *month) skipTo(tick int64) {
	by := time.Duration(tick)*rollingStep + rollingStep/2 - m.sim.World.Now() - m.skipped
	m.skipped += by
	for _, machine := range m.sim.Cluster.Machines {
		machine.Node.JumpClock(by)
	}
}

func (m *month) restart() {
	for _, machine := range m.sim.Cluster.Machines {
		if !machine.Up() {
			m.sim.Cluster.Start(machine)
			machine.Node.JumpClock(m.skipped)
		}
	}
}

// checkRolling lets the view be behind the clock, but never anything other than one whole week.
func checkRolling(c *harness.Client, tick int64) error {
	a, err := c.Query(fmt.Sprintf("SELECT count(*), count(DISTINCT ts), "+tickNumber+", "+tickNumber+" FROM rolling", "min(ts)", "max(ts)"))
	if err != nil {
		return err
	}
	got := a.Rows[0]
	newest := int64(model.ParseValue(got[3]))
	want := []string{
		fmt.Sprint(rollingTicks),
		fmt.Sprint(rollingTicks),
		fmt.Sprint(newest - rollingTicks + 1),
		fmt.Sprint(min(newest, tick)),
	}
	switch {
	case !slices.Equal(got, want):
		return followsTheClock.Violated("at tick %d the count, distinct count, oldest and newest are %v", tick, got)
	case newest < tick:
		return followsTheClock.Violated("at tick %d the view has %w: %v", tick, promise.ErrBehind, got)
	}
	return nil
}
