package node

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/storage"
)

// Metric is one figure about the process. Value may be called at any time.
type Metric struct {
	Name, Help string
	Counter    bool
	Value      func() float64
}

// Health returns nil if the meta role leads or stands by, and each other role has a session with the leader.
func (n *Node) Health() error {
	if n.meta != nil && n.meta.Leading() == nil && !n.meta.StandingBy() {
		return errors.New("meta neither leads nor stands by")
	}
	for _, follower := range n.following {
		if !follower.Connected() {
			return fmt.Errorf("%s has no meta leader", follower.Role())
		}
	}
	return nil
}

// Metrics returns the figures of the process's roles.
func (n *Node) Metrics() []Metric {
	counter := func(name, help string, value *atomic.Int64) Metric {
		return Metric{Name: name, Help: help, Counter: true, Value: func() float64 { return float64(value.Load()) }}
	}
	metrics := []Metric{
		{Name: "healthy", Help: "1 while /healthz answers 200.", Value: func() float64 { return oneIf(n.Health() == nil) }},
		counter("bucket_requests_total", "Calls to the object store.", &n.bucket.requests),
		counter("bucket_failures_total", "Calls to the object store that failed.", &n.bucket.failures),
		counter("bucket_read_bytes_total", "Bytes read from the object store.", &n.bucket.readBytes),
		counter("bucket_written_bytes_total", "Bytes written to the object store.", &n.bucket.writtenBytes),
	}
	if n.compute != nil {
		metrics = append(metrics, Metric{
			Name: "operator_state_bytes", Help: "Operator state held in memory.",
			Value: func() float64 { return float64(n.compute.StateBytes()) },
		})
	}
	if n.meta != nil {
		metrics = append(metrics,
			n.leaderMetric("meta_leader", "1 on the leader.", func(*state.State) float64 { return 1 }),
			n.leaderMetric("log_index", "Number of the last commit log entry.", func(s *state.State) float64 {
				return float64(s.Index)
			}),
			n.leaderMetric("jobs", "Tables, materialized views, indexes and sinks.", func(s *state.State) float64 {
				return float64(len(s.Jobs()))
			}),
			n.leaderMetric("job_lag_seconds", "How far the slowest job is behind the newest epoch.", func(s *state.State) float64 {
				return s.Lag(s.Jobs()).Seconds()
			}),
			n.leaderMetric("stored_bytes", "Size of the data that the newest state refers to.", storedBytes),
		)
	}
	return metrics
}

// leaderMetric is 0 on a standby.
func (n *Node) leaderMetric(name, help string, of func(*state.State) float64) Metric {
	return Metric{Name: name, Help: help, Value: func() float64 {
		if s := n.meta.Leading(); s != nil {
			return of(s)
		}
		return 0
	}}
}

func storedBytes(s *state.State) (total float64) {
	s.Blobs(func(blob storage.Blob) { total += float64(blob.Size) })
	return total
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// countedBucket counts the calls to a bucket.
type countedBucket struct {
	storage.Bucket
	requests, failures, readBytes, writtenBytes atomic.Int64
}

func (b *countedBucket) count(err error) error {
	b.requests.Add(1)
	if err != nil && !errors.Is(err, storage.ErrExists) && !errors.Is(err, storage.ErrNotFound) {
		b.failures.Add(1)
	}
	return err
}

func (b *countedBucket) read(data []byte, err error) ([]byte, error) {
	b.readBytes.Add(int64(len(data)))
	return data, b.count(err)
}

func (b *countedBucket) Create(name string, data []byte) error {
	b.writtenBytes.Add(int64(len(data)))
	return b.count(b.Bucket.Create(name, data))
}

func (b *countedBucket) Space() storage.Space { return storage.SpaceOf(b.Bucket) }

func (b *countedBucket) Get(name string) ([]byte, error) { return b.read(b.Bucket.Get(name)) }

func (b *countedBucket) ReadAt(name string, offset int64, size int) ([]byte, error) {
	return b.read(b.Bucket.ReadAt(name, offset, size))
}

func (b *countedBucket) List(prefix, after string) ([]string, error) {
	names, err := b.Bucket.List(prefix, after)
	return names, b.count(err)
}

func (b *countedBucket) Delete(name string) error { return b.count(b.Bucket.Delete(name)) }
