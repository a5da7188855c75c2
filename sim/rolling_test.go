package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/node"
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
	*simulation
	skipped time.Duration
}

func TestARollingWeekThroughAMonthOfCrashes(t *testing.T) {
	s := &simulation{World: world.New(3, world.Options{TimeLimit: 12 * time.Hour})}
	// One process, since a month of heartbeats between many is costly. The workload "clock" has those.
	s.cluster = &cluster{World: s.World}
	s.cluster.add("all", node.Config{}, node.AllRoles...)
	s.nemesis = newNemesis(s.World, s.cluster, newAudit(s.World))
	defer s.cluster.free()
	if err := s.Run((&month{simulation: s}).drive); err != nil {
		t.Fatal(err)
	}
	if steps := s.Probes()["meta.clock_step"]; steps < 2000 || steps > 4000 {
		t.Errorf("the views took %d steps for the clock, which is not about one a tick", steps)
	}
}

func (m *month) drive(driver *world.Node) error {
	m.driver = driver
	m.cluster.startAll()
	c := m.newClient("reader")
	m.skipTo(0)
	if err := m.eventually(c.connect); err != nil {
		return err
	}
	if _, err := c.query(rollingView); err != nil {
		return err
	}
	for tick := int64(1); tick <= int64(30*24*time.Hour/rollingStep); tick++ {
		if m.Chance(0.002) {
			for _, machine := range m.cluster.machines {
				m.cluster.kill(machine, 0)
			}
			tick += m.Rand.Int64N(100)
		}
		m.skipTo(tick)
		if m.Chance(0.03) {
			// The leader notices the time within two seconds, so some of these come in the middle of its step.
			driver.Sleep(m.Between(0, 2*time.Second))
			m.cluster.kill(pick(m.World, m.cluster.machines...), 0)
		}
		m.restart()
		driver.Sleep(2 * time.Second)
		if err := m.eventually(func() error { return checkRolling(c, tick) }); err != nil {
			return err
		}
	}
	return nil
}

// skipTo sets the clocks to halfway between a tick and the next, where their drift makes no difference.
func (m *month) skipTo(tick int64) {
	by := time.Duration(tick)*rollingStep + rollingStep/2 - m.Now() - m.skipped
	m.skipped += by
	for _, machine := range m.cluster.machines {
		machine.node.JumpClock(by)
	}
}

func (m *month) restart() {
	for _, machine := range m.cluster.machines {
		if !machine.up() {
			m.cluster.start(machine)
			machine.node.JumpClock(m.skipped)
		}
	}
}

// checkRolling lets the view be behind the clock, but never anything other than one whole week.
func checkRolling(c *client, tick int64) error {
	a, err := c.query(fmt.Sprintf("SELECT count(*), count(DISTINCT ts), "+tickNumber+", "+tickNumber+" FROM rolling", "min(ts)", "max(ts)"))
	if err != nil {
		return err
	}
	got := a.rows[0]
	newest := int64(parseValue(got[3]))
	want := []string{fmt.Sprint(rollingTicks), fmt.Sprint(rollingTicks), fmt.Sprint(newest - rollingTicks + 1), fmt.Sprint(min(newest, tick))}
	switch {
	case !slices.Equal(got, want):
		return followsTheClock.violated("at tick %d the count, distinct count, oldest and newest are %v", tick, got)
	case newest < tick:
		return followsTheClock.violated("at tick %d the view has %w: %v", tick, errBehind, got)
	}
	return nil
}
