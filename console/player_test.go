package console

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/console/replay"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/sim"
	"github.com/freshet-db/freshet/sim/record"
)

// faultySeed records the first seed that has a few faults. Seeds change with the build, so these
// tests check relations between screens, and not the screens' text.
func faultySeed(t *testing.T) *record.Recording {
	for seed := range uint64(20) {
		recording := record.Seed(seed, sim.Options{})
		t.Cleanup(recording.Close)
		if len(recording.Incidents) >= 4 {
			return recording
		}
	}
	t.Fatal("no seed has faults")
	return nil
}

func TestPlayer(t *testing.T) {
	recording := faultySeed(t)
	open := func(t *testing.T) (terminal, *player) {
		term := newTerminal(t, newSimulationModel(replay.New(recording)), 160, 50)
		return term, term.player
	}

	t.Run("plays, changes speed, pauses and steps", func(t *testing.T) {
		term, p := open(t)
		term.wait(time.Second)
		term.press("+")
		term.wait(time.Second)
		if p.now() > 3*time.Second || p.replay.Times[p.replay.Position()+1] <= 3*time.Second {
			t.Errorf("a second at 1× and one at 2× came to %v", p.now())
		}
		at := p.replay.Position()
		term.press("space")
		term.wait(time.Second)
		term.press(". . ,")
		if p.replay.Position() != at+1 {
			t.Errorf("paused at frame %d, two steps on and one back came to %d", at, p.replay.Position())
		}
	})

	t.Run("jumps between faults", func(t *testing.T) {
		term, p := open(t)
		term.press("]")
		first := term.screen()
		if at := p.replay.Incidents[0].At; p.now() < at || p.replay.Times[p.replay.Position()-1] >= at || !strings.Contains(first, p.replay.Incidents[p.past()-1].Text) {
			t.Errorf("the first fault is at %v, and not:\n%s", at, first)
		}
		term.press("] [")
		if term.screen() != first {
			t.Errorf("on and back again:\n%s", term.screen())
		}
		term.press("9 G enter")
		if !p.ended() {
			t.Errorf("the end of the list is at %v", p.now())
		}
	})

	t.Run("going back shows what was there", func(t *testing.T) {
		for _, keys := range []string{"1", "3", "4", "6 enter", "7", "8"} {
			direct, _ := open(t)
			direct.press("> " + keys + " 0 >")
			roundabout, _ := open(t)
			roundabout.press("> " + keys + " f 0 >")
			if direct.screen() != roundabout.screen() {
				t.Errorf("screen %s was\n%s\nand became\n%s", keys, direct.screen(), roundabout.screen())
			}
		}
	})

	t.Run("every frame can be read, and nothing changed", func(t *testing.T) {
		term, p := open(t)
		term.press("5")
		jobs := 0
		for ; !p.ended(); term.send(term.player.stopAt(p.replay.Position() + 5)()) {
			if err := term.readErr; err != nil && !errors.Is(err, record.ErrNoLeader) || len(term.snapshot.Refused) > 0 {
				t.Fatalf("at %v: %v %v", p.now(), err, term.snapshot.Refused)
			}
			jobs = max(jobs, len(term.snapshot.Jobs))
		}
		term.press("3 P")
		if jobs == 0 || term.dialog != nil {
			t.Errorf("%d jobs, and dialog %v", jobs, term.dialog)
		}
	})

	t.Run("a tail adds up to the relation", func(t *testing.T) {
		term, p := open(t)
		term.press("f")
		changed := 0
		for _, job := range term.snapshot.Jobs {
			if !canTail(job) {
				continue
			}
			changes, copies := p.replay.Tail(job).Changes(), 0
			for _, change := range changes.Recent {
				copies += change.Copies
			}
			changed += changes.Total
			if changes.Total == len(changes.Recent) && copies != rowsAtTheEnd(recording, job.ID) {
				t.Errorf("%s: the changes come to %d rows", job.Name, copies)
			}
		}
		if changed == 0 {
			t.Error("nothing changed")
		}
	})

	t.Run("jumps to the failure", func(t *testing.T) {
		recording.Result.Err = errors.New("view-equals-query: v1 differs\nit lacks (1, 2)")
		term, _ := open(t)
		term.press("f")
		if !strings.Contains(term.screen(), "FAILED: view-equals-query: v1 differs") {
			t.Error(term.screen())
		}
		term.press("9 e")
		if !strings.Contains(term.screen(), "it lacks (1, 2)") {
			t.Error(term.screen())
		}
	})
}

func rowsAtTheEnd(recording *record.Recording, job int) int {
	for _, frame := range slices.Backward(recording.Frames) {
		if rows, err := frame.Contents(catalog.ID(job)); err == nil {
			return len(rows.Values)
		}
	}
	return 0
}
