package harness

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// RecoveryTimeout is how long a cluster without faults has to answer, to catch up or to stop.
const RecoveryTimeout = time.Minute

// verifyWorkloads checks the workloads in order. That matters: the views are compared with what the check of
// the tables has just read.
func (s *Simulation) verifyWorkloads(admin *Client) error {
	for _, w := range s.workloads {
		if err := w.Verify(admin); err != nil {
			return err
		}
	}
	return nil
}

func (s *Simulation) setUp(admin *Client) error {
	if err := s.Eventually(admin.Connect); err != nil {
		return err
	}
	var statements []string
	s.World.Apart("settings", func() {
		interval := world.Pick(s.World, 10, 100, 250, 1000)
		statements = []string{fmt.Sprintf("ALTER SYSTEM SET barrier_interval_ms = %d", interval)}
	})
	for i, w := range s.workloads {
		s.World.Apart(s.workloadNames[i]+" schema", func() { statements = append(statements, w.Schema()...) })
	}
	for _, statement := range statements {
		if _, err := admin.Query(statement); err != nil {
			return promise.Progress.Violated("in a calm cluster: %w", err)
		}
	}
	return nil
}

// storm runs the clients under faults for a while, heals the world, and lets the clients finish.
func (s *Simulation) storm(play func()) {
	var length, lull time.Duration
	s.World.Apart("storm", func() {
		length = s.World.Between(3*time.Second, 15*time.Second)
		lull = s.World.Between(0, 2*time.Second)
	})
	var clients env.Group
	s.stormBegan = s.Driver.Monotonic()
	for i, w := range s.workloads {
		for _, a := range w.Activities() {
			clients.Go(s.Driver, a.Name, func() { s.repeat(s.workloadNames[i]+"."+a.Name, a) })
		}
	}
	if play != nil {
		s.withFaults(play)
	} else {
		s.withFaults(func() { s.Driver.Sleep(max(length, s.Nemesis.minStorm)) })
	}
	s.Driver.Sleep(lull)
	s.Done.Set(struct{}{})
	clients.Wait(s.Driver)
}

// withFaults lets the nemesis strike for as long as a call takes, and then heals the world.
func (s *Simulation) withFaults(during func()) {
	var stop env.Latch
	if n := s.Nemesis; n.HasFaults() {
		s.Maybe(FaultActorPrefix+"points", 0.5, n.armFaultPoints)
		s.Maybe(FaultActorPrefix+"jitter", 0.5, n.addJitter)
		s.Driver.Go("nemesis", func() { s.runActor(FaultActorPrefix+"strike", &stop, n.drawRest, n.strike) })
	}
	during()
	stop.Set(struct{}{})
	s.Nemesis.Heal()
}

// repeat takes an activity's steps in bursts, so that there are both races and quiet spells.
func (s *Simulation) repeat(actor string, a Activity) {
	c := s.NewClient(a.Name)
	defer c.Disconnect()
	rest := func() time.Duration { return s.World.Between(0, world.Pick(s.World, a.Pace/100, a.Pace)) }
	s.runActor(actor, &s.Done, rest, func() {
		if s.World.Chance(0.1) {
			c.Disconnect() // so that this step may go to another frontend
		}
		if err := a.Step(c); err != nil && !s.excuses(err) {
			s.World.Fail(err)
		}
	})
}

// excuses reports whether a statement was allowed to fail with an error.
func (s *Simulation) excuses(err error) bool {
	return HasCode(err, sqlerr.SerializationFailure, sqlerr.DeadlockDetected) || s.Nemesis.Struck && CausedByFault(err)
}

// Eventually repeats an attempt while it fails with promise.ErrBehind or as after a fault. If that lasts for
// RecoveryTimeout, the cluster counts as hung.
func (s *Simulation) Eventually(attempt func() error) error {
	for deadline := s.World.Now() + RecoveryTimeout; ; s.Driver.Sleep(500 * time.Millisecond) {
		err := attempt()
		if !errors.Is(err, promise.ErrBehind) && !CausedByFault(err) {
			return err
		}
		if s.World.Now() > deadline {
			return promise.Progress.Violated("%w: after %v of calm: %w", world.ErrHang, RecoveryTimeout, err)
		}
	}
}

// Note tells the user of something that could not be checked.
func (s *Simulation) Note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}
