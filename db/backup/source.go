// Package backup reads a whole store while its cluster runs, to copy it or to check it.
//
// A backup is itself a store: one snapshot of the commit log and the data objects that it refers to.
// The snapshot is written last, so a copy that is cut short is not a store, and can be taken up again.
package backup

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/storage"
)

const (
	// attempts rides out about five seconds of a bucket's failures.
	attempts = 10
	// renewal is how often the pin is replaced. It leaves room for a slow bucket within a pin's lifetime.
	renewal = protocol.PinLifetime / 4
)

// ErrNoStore says that a bucket has no commit log.
var ErrNoStore = errors.New("it holds no store, nor a finished backup")

// Source is one state of a store, pinned so that its objects are not collected. The pin is only an
// aid: a read-only or full bucket takes none, and Each copes with what is collected regardless.
type Source struct {
	env    env.Env
	cancel *env.Cancel
	bucket storage.Bucket
	state  *state.State

	// pins has the present pin, and the log index that it is on.
	pins struct {
		mu    env.Mutex
		index uint64
		name  string
	}
	closed  env.Latch
	renewer env.Group
}

// Open returns a Source at a state that has everything acknowledged before the call. Close it.
func Open(e env.Env, cancel *env.Cancel, bucket storage.Bucket) (*Source, error) {
	s := &Source{env: e, cancel: cancel, bucket: bucket}
	if err := s.moveToNewest(); err != nil {
		return nil, err
	}
	s.renewer.Go(e, "renew a pin", func() {
		for env.WaitAny(e, renewal, &s.closed) == env.TimedOut {
			s.pin(0)
		}
	})
	return s, nil
}

// State returns the state, which Each may move on.
func (s *Source) State() *state.State { return s.state }

// Close takes the pin away.
func (s *Source) Close() {
	s.closed.Set(struct{}{})
	s.renewer.Wait(s.env)
	s.unpin(s.pins.name)
}

// Each calls visit for every data object of the state that skip does not pass over. It gives the
// object's checked bytes, or as trouble why they are missing or damaged. If an object has been
// collected, Each moves to a newer state and goes on with the objects that it has yet to visit.
func (s *Source) Each(skip func(name string) bool, visit func(name string, data []byte, trouble error) error) error {
	visited := map[string]bool{}
	blobs := blobsByObject(s.state)
	for names := slices.Sorted(maps.Keys(blobs)); len(names) > 0; {
		name := names[0]
		names = names[1:]
		if name == "" || visited[name] || skip(name) {
			continue
		}
		data, trouble := s.fetch(name, blobs[name])
		if errors.Is(trouble, storage.ErrNotFound) {
			if err := s.moveToNewest(); err != nil {
				return err
			}
			blobs = blobsByObject(s.state)
			names = slices.Sorted(maps.Keys(blobs))
			if blobs[name] == nil {
				s.env.Probe("backup.overtaken")
				continue
			}
		} else if trouble != nil && !errors.Is(trouble, storage.ErrDamaged) {
			return trouble
		}
		visited[name] = true
		if err := visit(name, data, trouble); err != nil {
			return err
		}
	}
	return checkAll(blobs[""], nil)
}

func (s *Source) fetch(name string, blobs []storage.Blob) (data []byte, err error) {
	err = s.retry(func() error {
		data, err = s.bucket.Get(name)
		if err != nil {
			return err
		}
		return checkAll(blobs, data)
	})
	return data, err
}

func (s *Source) moveToNewest() error {
	err := s.retry(func() (err error) {
		s.state, _, err = state.Load(state.OpenLog(s.env, s.bucket))
		return err
	})
	if err != nil {
		return err
	}
	if s.state.Index == 0 {
		return ErrNoStore
	}
	s.pin(s.state.Index)
	return nil
}

// pin replaces the pin by a fresh one, on a new index unless that is 0.
func (s *Source) pin(index uint64) {
	p := &s.pins
	if p.mu.Lock(s.env, s.cancel) != nil {
		return
	}
	defer p.mu.Unlock()
	old := p.name
	p.index = cmp.Or(index, p.index)
	p.name = protocol.PinName(p.index, s.env.Random())
	if err := s.bucket.Create(p.name, nil); err != nil {
		s.env.Log().Debug("cannot pin the store's state", "error", err)
	}
	s.unpin(old)
}

func (s *Source) unpin(name string) {
	if name != "" {
		_ = s.bucket.Delete(name) // the collector removes a pin that is left
	}
}

// retry repeats a call to a bucket for as long as its failure may pass.
func (s *Source) retry(call func() error) error {
	for failures := 1; ; failures++ {
		err := cmp.Or(s.cancel.Err(), call())
		if err == nil || failures == attempts || isLasting(err) {
			return err
		}
		if err := env.Pause(s.env, s.cancel, min(env.Backoff(s.env, failures), time.Second)); err != nil {
			return err
		}
	}
}

// isLasting reports whether repeating a call would give the same error.
func isLasting(err error) bool {
	lasting := []error{storage.ErrNotFound, storage.ErrExists, storage.ErrFull, storage.ErrNewerFormat}
	return slices.ContainsFunc(lasting, func(kind error) bool { return errors.Is(err, kind) })
}

// blobsByObject groups a state's blobs by their objects. The inline ones are under the empty name.
func blobsByObject(s *state.State) map[string][]storage.Blob {
	blobs := map[string][]storage.Blob{}
	s.Blobs(func(b storage.Blob) { blobs[b.Object] = append(blobs[b.Object], b) })
	return blobs
}

func checkAll(blobs []storage.Blob, object []byte) error {
	for _, b := range blobs {
		if err := b.Check(object); err != nil {
			return err
		}
	}
	return nil
}
