package storage

import (
	"errors"
	"testing"
)

// watchedBucket calls a function before each Get.
type watchedBucket struct {
	Bucket
	beforeGet func()
}

func (b watchedBucket) Get(name string) ([]byte, error) {
	b.beforeGet()
	return b.Bucket.Get(name)
}

func appendMany(t *testing.T, log *CommitLog, n int) {
	t.Helper()
	for range n {
		check(t, log.Append([]byte("x")))
	}
}

func TestAReaderDoesNotChaseAFasterWriter(t *testing.T) {
	bucket := NewMemoryBucket()
	writer, _ := takeOver(t, bucket, "a")
	reader := OpenCommitLog(watchedBucket{bucket, func() {
		if writer.Index() > 1000 {
			t.Fatal("the reader is still chasing the writer")
		}
		appendMany(t, writer, 3)
	}}, nil)
	_, loaded, err := reader.Load()
	check(t, err)
	committed := writer.Index()
	more, err := reader.Tail()
	check(t, err)
	if read := uint64(len(loaded) + len(more)); read < committed || read != reader.Index() {
		t.Errorf("read %d entries, up to %d, of the %d that were committed", read, reader.Index(), committed)
	}
}

func TestAStandbyCatchesUpWithConcurrentRequests(t *testing.T) {
	bucket := NewMemoryBucket()
	writer, _ := takeOver(t, bucket, "a")
	roundTrips, concurrent := 0, false
	standby := OpenCommitLog(watchedBucket{bucket, func() {
		if !concurrent {
			roundTrips++
		}
	}}, nil)
	standby.UseTasks(func(n int, do func(i int)) {
		concurrent = true
		for i := range n {
			do(i)
		}
		concurrent = false
	})
	appendMany(t, writer, 99)
	if entries := must(standby.Tail()); len(entries) != 100 || roundTrips > 1 {
		t.Errorf("read %d entries, with %d requests in turn", len(entries), roundTrips)
	}
}

// Its fence would otherwise take the lost entry's place, and make stragglers of the acknowledged ones after it.
func TestAStandbyDoesNotTakeALostEntryForTheEnd(t *testing.T) {
	bucket := NewMemoryBucket()
	writer, _ := takeOver(t, bucket, "a")
	standby := OpenCommitLog(bucket, nil)
	must(standby.Tail())
	appendMany(t, writer, 3)
	check(t, bucket.Delete(place{1, 2}.name()))
	if _, err := standby.Tail(); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
