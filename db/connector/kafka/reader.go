package kafka

import (
	"cmp"
	"errors"
	"sync"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	// maxQueuedBytes stops fetching until the readers have caught up.
	maxQueuedBytes       = 8 << 20
	messageOverheadBytes = 100
)

var errClosed = errors.New("the source is closed")

// A fetcher is the task that polls for all of a source's readers, so that none of them blocks.
type fetcher struct {
	stop    *env.Cancel
	task    env.Group
	started bool
	drained env.Mailbox[struct{}]

	// mu also guards each reader's queue.
	mu          sync.Mutex
	readers     map[int32]*reader
	queuedBytes int
}

func (f *fetcher) add(e env.Env, consumer Consumer, r *reader) {
	f.mu.Lock()
	f.readers[r.partition] = r
	f.mu.Unlock()
	consumer.Assign(r.partition, r.offset)
	if !f.started {
		f.started = true
		f.task.Go(e, "kafka fetcher", func() { f.run(e, consumer) })
	}
}

func (f *fetcher) run(e env.Env, consumer Consumer) {
	for {
		news, err := consumer.Poll()
		for _, fetched := range news {
			if r := f.enqueue(fetched); r != nil {
				r.wake(r.split)
			}
		}
		for err == nil && f.full() {
			_, err = f.drained.Take(e, f.stop)
		}
		if err != nil {
			return
		}
	}
}

// enqueue returns the reader that has news, if any.
func (f *fetcher) enqueue(fetched Fetched) *reader {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.readers[fetched.Partition]
	if r == nil || fetched.Next == 0 && fetched.Err == nil {
		return nil
	}
	if n := len(r.queue); n > 0 && r.queue[n-1].Next == 0 && !errors.Is(r.queue[n-1].Err, ErrOutOfRange) {
		r.queue = r.queue[:n-1] // an outage that nobody has heard of is old news
	}
	r.queue, f.queuedBytes = append(r.queue, fetched), f.queuedBytes+sizeOf(fetched)
	return r
}

func sizeOf(fetched Fetched) (size int) {
	for i := range fetched.Messages {
		size += len(fetched.Messages[i].Key) + len(fetched.Messages[i].Value) + messageOverheadBytes
	}
	return size
}

func (f *fetcher) full() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.queuedBytes >= maxQueuedBytes
}

func (f *fetcher) dequeue(r *reader) (fetched Fetched, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(r.queue) == 0 {
		return fetched, false
	}
	fetched, r.queue[0] = r.queue[0], Fetched{}
	wasFull := f.queuedBytes >= maxQueuedBytes
	r.queue, f.queuedBytes = r.queue[1:], f.queuedBytes-sizeOf(fetched)
	if wasFull && f.queuedBytes < maxQueuedBytes {
		f.drained.Put(struct{}{})
	}
	return fetched, true
}

// A reader decodes one partition's messages as the fetcher brings them.
type reader struct {
	source    *source
	split     string
	partition int32
	decoder   connector.Decoder
	wake      func(split string)
	queue     []Fetched

	offset int64
	mark   connector.Mark
	// current is what is left of the run being read.
	current Fetched
	// taken has the message of each row of the last batch.
	taken []*connector.Message
}

// Read stops at the split's end unless it is Live.
func (r *reader) Read(split connector.Split, maxRows int) (*connector.Batch, error) {
	r.mark.Version = cmp.Or(r.mark.Version, split.Version)
	if split.Version != 0 && split.Version != r.mark.Version {
		return nil, sqlerr.New(sqlerr.SnapshotTooOld, "topic %q is not the one whose offsets were stored", r.source.topic).
			WithDetail("It has been made anew, or is in another cluster.").
			WithHint("To read it from its start, run ALTER SOURCE (or TABLE) ... RESET OFFSETS TO EARLIEST.")
	}
	start, batch := r.offset, &connector.Batch{Mark: r.mark}
	r.taken = r.taken[:0]
	var err error
	for err == nil && len(r.taken)+len(batch.Rejected) < maxRows && (split.Live || r.offset < split.End) {
		if len(r.current.Messages) > 0 {
			err = r.decodeNext(split, batch)
			continue
		}
		r.offset = max(r.offset, r.current.Next)
		if r.current.Err != nil {
			err = r.failure(r.offset == start)
			continue
		}
		next, ok := r.source.fetcher.dequeue(r)
		r.current = next
		if !ok {
			break
		}
	}
	if r.offset == start {
		return nil, err
	}
	batch.Chunk, batch.Offset = r.decoder.Take(), r.offset // the next call meets the error again
	return batch, nil
}

func (r *reader) decodeNext(split connector.Split, batch *connector.Batch) error {
	m := &r.current.Messages[0]
	if m.Offset >= r.offset && (split.Live || m.Offset < split.End) {
		if err := r.decoder.Add(m); connector.IsOutage(err) {
			return err
		} else if err != nil {
			batch.Rejected = append(batch.Rejected, connector.Rejected{Message: *m, Reason: err.Error()})
		}
		for len(r.taken) < r.decoder.Rows() {
			r.taken = append(r.taken, m)
		}
	}
	r.offset, r.current.Messages = max(r.offset, m.Offset+1), r.current.Messages[1:]
	return nil
}

// failure explains the error that ends the current run. An outage is forgotten once it is reported.
func (r *reader) failure(reporting bool) error {
	err := r.current.Err
	if errors.Is(err, ErrOutOfRange) {
		return sqlerr.New(sqlerr.SnapshotTooOld, "partition %d of topic %q no longer has offset %d", r.partition, r.source.topic, r.offset).
			WithDetail("The broker dropped messages before they were read, or the topic was made anew.").
			WithHint("To go on without them, run ALTER SOURCE (or TABLE) ... RESET OFFSETS TO RETAINED, or TO EARLIEST for a new topic.")
	}
	if reporting {
		r.current.Err = nil
	}
	return connector.Outage{Cause: err}
}

func (r *reader) Message(row int) (connector.Message, error) { return *r.taken[row], nil }

func (r *reader) Close() {
	f := &r.source.fetcher
	f.mu.Lock()
	delete(f.readers, r.partition)
	f.mu.Unlock()
	for queued := true; queued; {
		_, queued = f.dequeue(r)
	}
	r.source.consumer.Unassign(r.partition)
}
