package harness

import (
	"errors"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

func TestTheAuditOfTheBucket(t *testing.T) {
	const object = "data/a"
	for _, c := range []struct {
		want promise.Checker
		then func(*Audit, *world.Node) error
	}{
		{NoGarbageLeft, func(a *Audit, n *world.Node) error { return a.AwaitCollection(n) }},
		{NoLiveObjectCollected, func(a *Audit, n *world.Node) error {
			a.markLive(storage.Blob{Object: object})
			return n.Bucket().Delete(object)
		}},
		{NoLiveObjectCollected, func(a *Audit, _ *world.Node) error {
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
