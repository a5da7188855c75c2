package harness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

// FaultActorPrefix begins the name of each actor whose steps are faults.
const FaultActorPrefix = "fault."

// A Step is one thing that an actor did: a client, or the nemesis. The seed and the step decide what that was.
type Step struct {
	Actor string
	// Millis is when it was due, from the start of the storm.
	Millis int64
}

// Steps is a list that is written as "tables.writer1@120,2400/fault.strike@2390", or "none".
type Steps []Step

// Actors lists the actors, in the order of their first steps.
func (steps Steps) Actors() (actors []string) {
	for _, step := range steps {
		if !slices.Contains(actors, step.Actor) {
			actors = append(actors, step.Actor)
		}
	}
	return actors
}

func (steps Steps) timesOf(actor string) (millis []int64) {
	for _, step := range steps {
		if step.Actor == actor {
			millis = append(millis, step.Millis)
		}
	}
	return millis
}

// Faults counts the steps that are faults.
func (steps Steps) Faults() (count int) {
	for _, step := range steps {
		if strings.HasPrefix(step.Actor, FaultActorPrefix) {
			count++
		}
	}
	return count
}

func (steps Steps) String() string {
	if len(steps) == 0 {
		return "none"
	}
	var groups []string
	for _, actor := range steps.Actors() {
		var times []string
		for _, millis := range steps.timesOf(actor) {
			times = append(times, strconv.FormatInt(millis, 10))
		}
		groups = append(groups, actor+"@"+strings.Join(times, ","))
	}
	return strings.Join(groups, "/")
}

// ParseSteps reads what String wrote. The result is never nil.
func ParseSteps(text string) (Steps, error) {
	steps := Steps{}
	if text == steps.String() {
		return steps, nil
	}
	for group := range strings.SplitSeq(text, "/") {
		actor, times, _ := strings.Cut(group, "@")
		for number := range strings.SplitSeq(times, ",") {
			millis, err := strconv.ParseUint(number, 10, 32)
			if err != nil {
				return nil, fmt.Errorf("%q is not an actor and its times, such as tables.writer1@120,2400", group)
			}
			steps = append(steps, Step{actor, int64(millis)})
		}
	}
	return steps, nil
}

// runActor takes an actor's steps until a latch is set: one after each rest or, if the run is limited to a
// list of steps, at the times in that list.
func (s *Simulation) runActor(actor string, until *env.Latch, rest func() time.Duration, step func()) {
	listed := s.only.timesOf(actor)
	for due := int64(0); ; {
		elapsed := s.Driver.Monotonic() - s.stormBegan
		switch {
		case s.only == nil:
			s.World.Apart(fmt.Sprint(actor, " rests from ", due), func() {
				due = max(due, (elapsed+rest()).Milliseconds()) + 1
			})
		case len(listed) > 0:
			due, listed = listed[0], listed[1:]
		default:
			env.WaitAny(s.Driver, env.Forever, until)
			return
		}
		if env.WaitAny(s.Driver, max(time.Duration(due)*time.Millisecond-elapsed, 0), until) != env.TimedOut {
			return
		}
		s.take(Step{actor, due}, step)
	}
}

// Maybe takes the step of an actor that has only one: in a share of the seeds or, if the run is limited to a
// list of steps, if it is in that list.
func (s *Simulation) Maybe(actor string, share float64, step func()) {
	chosen := slices.Contains(s.only, Step{Actor: actor})
	if s.only == nil {
		s.World.Apart(actor, func() { chosen = s.World.Chance(share) })
	}
	if chosen {
		s.take(Step{Actor: actor}, step)
	}
}

func (s *Simulation) take(step Step, do func()) {
	s.taken = append(s.taken, step)
	s.World.Apart(fmt.Sprint(step.Actor, "@", step.Millis), do)
}
