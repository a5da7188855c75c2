package world

import (
	"bytes"
	"errors"
	"time"

	"github.com/freshet-db/freshet/storage"
)

// BucketName is the bucket's machine, for Network.Cut.
const BucketName = "bucket"

// ErrBucketUnavailable is the failure that the bucket injects.
var ErrBucketUnavailable = errors.New("the bucket did not answer")

// Bucket models an object store. A request travels, takes effect at one instant, and its reply
// travels back. One that is reported as failed may have taken effect, or may do so later, and so
// may one whose sender is killed.
type Bucket struct {
	// Objects is what the bucket holds, reached without delay or failure.
	Objects *storage.MemoryBucket
	// Latency is the longest usual time each way. SlowRate is the chance of a hundred times that.
	Latency   time.Duration
	SlowRate  float64
	ErrorRate float64
	// MinLatency is added to each request's way there.
	MinLatency time.Duration
	// CorruptRate is the chance that a read comes back with a bit flipped.
	CorruptRate float64
	// Space is that of a disk under the bucket. It changes only when it is set.
	Space storage.Space
	// OnCreate, if set, hears of each Create as it is sent. It must not park.
	OnCreate func(sender *Node)
	// Detour, if set, returns how much longer a Create takes to arrive. It must not park.
	Detour func(sender *Node, name string) time.Duration
	// Sent counts the requests so far.
	Sent Requests
	// Created and Deleted hear of each change at the instant that it takes effect. They must not park.
	Created, Deleted func(name string)

	world        *World
	stalledUntil map[string]time.Duration
}

// Requests counts requests by kind.
type Requests struct{ Creates, Reads, Lists, Deletes int }

// Stall holds back for d the replies to what a machine sends. The requests take effect as usual.
func (b *Bucket) Stall(machine string, d time.Duration) { b.stalledUntil[machine] = b.world.now + d }

func newBucket(w *World) *Bucket {
	return &Bucket{
		Objects:      storage.NewMemoryBucket(),
		Space:        storage.Unlimited,
		Latency:      2 * time.Millisecond,
		Created:      func(string) {},
		Deleted:      func(string) {},
		world:        w,
		stalledUntil: map[string]time.Duration{},
	}
}

// bucketClient is one node's storage.Bucket.
type bucketClient struct {
	bucket *Bucket
	node   *Node
}

func (c bucketClient) Space() storage.Space { return c.bucket.Space }

// call runs one request, whose effect returns the bytes that it moved.
func (c bucketClient) call(name string, detour time.Duration, effect func() ([]byte, error)) (data []byte, err error) {
	c.node.enterIO()
	w := c.bucket.world
	there := c.bucket.MinLatency + detour + w.delay(c.bucket.Latency, c.bucket.SlowRate)
	back := w.delay(c.bucket.Latency, c.bucket.SlowRate)
	if w.Network.cutUntil[link{c.node.name, BucketName}] > w.now {
		w.sleep(there + back)
		return nil, ErrBucketUnavailable
	}
	failed := w.Chance(c.bucket.ErrorRate)
	wait := max(there+back, c.bucket.stalledUntil[c.node.name]-w.now)
	// A request that is reported as failed may take effect on time, late or never.
	if failed && w.Chance(1.0/3) {
		there = w.Between(wait, wait+time.Second)
	}
	if !failed || w.Chance(2.0/3) {
		w.at(w.now+there, func() {
			if !c.node.dead || w.Chance(0.5) {
				data, err = effect()
				w.recordIO(name, data)
			}
		})
	}
	w.sleep(wait)
	if failed {
		c.node.Probe("bucket: request failed")
		return nil, ErrBucketUnavailable
	}
	return data, err
}

func (c bucketClient) Create(name string, data []byte) error {
	data = bytes.Clone(data)
	if c.bucket.OnCreate != nil {
		c.bucket.OnCreate(c.node)
	}
	var detour time.Duration
	if c.bucket.Detour != nil {
		detour = c.bucket.Detour(c.node, name)
	}
	c.bucket.Sent.Creates++
	_, err := c.call(name, detour, func() ([]byte, error) {
		if err := c.Space().Admit(name, len(data)); err != nil {
			return nil, err
		}
		err := c.bucket.Objects.Create(name, data)
		if err == nil {
			c.bucket.Created(name)
		}
		return data, err
	})
	return err
}

func (c bucketClient) read(name string, effect func() ([]byte, error)) ([]byte, error) {
	c.bucket.Sent.Reads++
	data, err := c.call(name, 0, effect)
	if w := c.bucket.world; len(data) > 0 && w.Chance(c.bucket.CorruptRate) {
		c.node.Probe("bucket: a read is corrupt")
		data[w.Rand.IntN(len(data))] ^= 1 << w.Rand.IntN(8)
	}
	return data, err
}

func (c bucketClient) Get(name string) ([]byte, error) {
	return c.read(name, func() ([]byte, error) { return c.bucket.Objects.Get(name) })
}

func (c bucketClient) ReadAt(name string, offset int64, size int) ([]byte, error) {
	return c.read(name, func() ([]byte, error) { return c.bucket.Objects.ReadAt(name, offset, size) })
}

func (c bucketClient) List(prefix, after string) ([]string, error) {
	var names []string
	c.bucket.Sent.Lists++
	_, err := c.call(prefix, 0, func() (_ []byte, err error) {
		names, err = c.bucket.Objects.List(prefix, after)
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

func (c bucketClient) Delete(name string) error {
	c.bucket.Sent.Deletes++
	_, err := c.call(name, 0, func() ([]byte, error) {
		c.bucket.Deleted(name)
		return nil, c.bucket.Objects.Delete(name)
	})
	return err
}
