package sim

import (
	"errors"
	"math"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/anishathalye/porcupine"

	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

func TestTheRegisterModel(t *testing.T) {
	at := func(call, end int64, a access) porcupine.Operation {
		return porcupine.Operation{Call: call, Return: end, Input: a}
	}
	read := func(v value) access { return access{saw: v, missed: null, wrote: null} }
	swap := func(from, to value) access { return access{saw: from, missed: null, wrote: to} }
	doubtful := at(1, math.MaxInt64, access{saw: null, missed: null, wrote: 1, inDoubt: true})
	for _, c := range []struct {
		name    string
		history []porcupine.Operation
		legal   bool
	}{
		{"a read during a write", []porcupine.Operation{at(1, 4, swap(0, 1)), at(2, 3, read(0))}, true},
		{"a stale read", []porcupine.Operation{at(1, 2, swap(0, 1)), at(3, 4, read(0))}, false},
		{"two swaps from one value", []porcupine.Operation{at(1, 4, swap(0, 1)), at(2, 3, swap(0, 2))}, false},
		{"a miss of the value held", []porcupine.Operation{at(1, 2, access{saw: null, missed: 0, wrote: null})}, false},
		{"a doubtful write that lands late", []porcupine.Operation{doubtful, at(2, 3, read(0)), at(4, 5, read(1))}, true},
		{"a doubtful write that is undone", []porcupine.Operation{doubtful, at(2, 3, read(1)), at(4, 5, read(0))}, false},
	} {
		if porcupine.CheckOperations(registerModel, c.history) != c.legal {
			t.Errorf("%s: want legal=%v", c.name, c.legal)
		}
	}
}

func TestTheAuditOfTheBucket(t *testing.T) {
	const object = "data/a"
	for _, c := range []struct {
		want checker
		then func(*audit, *world.Node) error
	}{
		{noGarbageLeft, func(a *audit, n *world.Node) error { return a.awaitCollection(n) }},
		{noLiveObjectCollected, func(a *audit, n *world.Node) error {
			a.markLive(storage.Blob{Object: object})
			return n.Bucket().Delete(object)
		}},
		{noLiveObjectCollected, func(a *audit, _ *world.Node) error {
			a.markLive(storage.Blob{Object: "data/never-uploaded"})
			return nil
		}},
	} {
		w := world.New(1, world.Options{})
		a := newAudit(w)
		err := w.Run(func(n *world.Node) error { return errors.Join(n.Bucket().Create(object, nil), c.then(a, n)) })
		if !errors.Is(err, c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestAPanicThatANodeSurvivesFailsTheRun(t *testing.T) {
	err := world.New(1, world.Options{}).Run(func(n *world.Node) error {
		n.Log().Error("a job broke an invariant", "panic", "index out of range")
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "index out of range") {
		t.Errorf("got %v", err)
	}
}

func TestASweepListsTheProbesThatItMissed(t *testing.T) {
	source := fstest.MapFS{
		"db/a.go":       {Data: []byte(`e.Probe("seen"); e.Probe("unseen")`)},
		"pgserver/a.go": {Data: []byte(`if e.Fault("rare") {}`)},
		"sim/a_test.go": {Data: []byte(`e.Probe("only in a test")`)},
	}
	const want = "probes reached:\n        2  seen\nprobes never reached: 2\n        0  fault: rare\n        0  unseen\n"
	if got := describeProbes(map[string]int{"seen": 2}, source); got != want {
		t.Errorf("got\n%s", got)
	}
}
