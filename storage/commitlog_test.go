package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
)

var errFlaky = errors.New("the bucket did not answer")

// logRace runs would-be leaders that can be paused, for very long, around any bucket call.
// A snapshot is all the entries so far, so each contender can be held to the one true history.
type logRace struct {
	*MemoryBucket
	t       *testing.T
	r       *rand.Rand
	history []string // the first payload created under each number
	fenced  int
	reused  int
}

// contender is one process's connection to the bucket.
type contender struct {
	*logRace
	pause func()
}

func (c contender) Create(name string, data []byte) error {
	c.pause()
	defer c.pause()
	if c.r.IntN(10) == 0 {
		return errFlaky
	}
	err := c.MemoryBucket.Create(name, data)
	if err == nil && name == logEntries.name(uint64(len(c.history)+1)) {
		c.history = append(c.history, string(data[recordHeaderBytes:len(data)-checksumBytes]))
	} else if err == nil && strings.HasPrefix(name, string(logEntries)) {
		c.reused++
	}
	if c.r.IntN(10) == 0 {
		return errFlaky
	}
	return err
}

func (c contender) Get(name string) ([]byte, error) {
	c.pause()
	return c.MemoryBucket.Get(name)
}

func (c contender) List(prefix, after string) ([]string, error) {
	c.pause()
	return c.MemoryBucket.List(prefix, after)
}

func (c contender) Delete(name string) error {
	c.pause()
	return c.MemoryBucket.Delete(name)
}

func (c contender) lead(terms int) {
	for range terms {
		log := OpenCommitLog(c, c.r.Uint64)
		snapshot, entries, err := log.Load()
		if err == nil {
			var more [][]byte
			more, err = log.Tail()
			entries = append(entries, more...)
		}
		known := strings.Fields(string(snapshot))
		for _, e := range entries {
			known = append(known, string(e))
		}
		for err == nil && c.r.IntN(20) > 0 {
			if int(log.Index()) != len(known) || len(known) > len(c.history) || !slices.Equal(known, c.history[:len(known)]) {
				c.t.Fatalf("a contender at %d believes %v, but the history is %v", log.Index(), known, c.history)
			}
			known, err = c.step(log, known)
		}
		if errors.Is(err, ErrFenced) {
			c.fenced++
		} else if err != nil && !errors.Is(err, ErrTrimmed) && !errors.Is(err, errFlaky) {
			c.t.Fatal(err)
		}
	}
}

func (c contender) step(log *CommitLog, known []string) ([]string, error) {
	switch c.r.IntN(4) {
	case 0:
		deposed := len(c.history) > len(known)
		err := log.Verify()
		if err == nil && deposed || err != nil && len(c.history) == len(known) {
			c.t.Fatalf("Verify at %d of %d: %v", len(known), len(c.history), err)
		}
		return known, err
	case 1:
		if err := log.WriteSnapshot(log.Index(), []byte(strings.Join(known, " "))); err != nil {
			return known, err
		}
		return known, log.Trim()
	}
	payload := fmt.Sprint(c.r.Uint32())
	err := errFlaky
	for errors.Is(err, errFlaky) {
		err = log.Append([]byte(payload))
	}
	if errors.Is(err, ErrFenced) && len(c.history) == len(known) {
		c.t.Fatal("the only writer was fenced")
	}
	return append(known, payload), err
}

func TestContendersAgreeOnOneHistory(t *testing.T) {
	var fenced, reused int
	for seed := range uint64(300) {
		race := &logRace{MemoryBucket: NewMemoryBucket(), t: t, r: rand.New(rand.NewPCG(seed, 0))}
		var running []func() (struct{}, bool)
		for range 4 {
			resume, _ := iter.Pull(func(yield func(struct{}) bool) {
				contender{race, func() { yield(struct{}{}) }}.lead(6)
			})
			running = append(running, resume)
		}
		for len(running) > 0 {
			i := race.r.IntN(len(running))
			for range 1 << race.r.IntN(7) {
				if _, alive := running[i](); !alive {
					running = slices.Delete(running, i, i+1)
					break
				}
			}
		}
		fenced, reused = fenced+race.fenced, reused+race.reused
	}
	if fenced == 0 || reused == 0 {
		t.Fatalf("the races were not reached: %d fenced, %d numbers created twice", fenced, reused)
	}
}

func TestIdenticalPayloadsHaveOneWinner(t *testing.T) {
	bucket := NewMemoryBucket()
	first, second := OpenCommitLog(bucket, rand.Uint64), OpenCommitLog(bucket, rand.Uint64)
	check(t, first.Append([]byte("elect me")))
	if err := second.Append([]byte("elect me")); !errors.Is(err, ErrFenced) {
		t.Fatalf("got %v", err)
	}
}

func TestLoadRefusesWhatItCannotTrust(t *testing.T) {
	victim := logEntries.name(2)
	newer := encodeRecord(2, 0, nil)[:recordHeaderBytes]
	newer[4]++
	flipped := encodeRecord(2, 0, []byte("payload"))
	flipped[recordHeaderBytes]++
	for name, c := range map[string]struct {
		record []byte
		want   error
	}{
		"missing":   {nil, ErrDamaged},
		"empty":     {[]byte{}, ErrDamaged},
		"flipped":   {flipped, ErrDamaged},
		"misplaced": {encodeRecord(7, 0, nil), ErrDamaged},
		"newer":     {binary.LittleEndian.AppendUint64(newer, xxh3.Hash(newer)), ErrNewerFormat},
	} {
		bucket := NewMemoryBucket()
		check(t, bucket.Create(logEntries.name(1), encodeRecord(1, 0, nil)))
		check(t, bucket.Create(logEntries.name(3), encodeRecord(3, 0, nil)))
		if c.record != nil {
			check(t, bucket.Create(victim, c.record))
		}
		if _, _, err := OpenCommitLog(bucket, rand.Uint64).Load(); !errors.Is(err, c.want) || !strings.Contains(err.Error(), victim) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// unluckyBucket loses the reply to its first Create, and damages its first Get.
type unluckyBucket struct {
	*MemoryBucket
	creates, gets int
}

func (b *unluckyBucket) Create(name string, data []byte) error {
	err := b.MemoryBucket.Create(name, data)
	b.creates++
	if b.creates == 1 {
		return errFlaky
	}
	return err
}

func (b *unluckyBucket) Get(name string) ([]byte, error) {
	data, err := b.MemoryBucket.Get(name)
	b.gets++
	if b.gets == 1 {
		data[recordHeaderBytes] ^= 1
	}
	return data, err
}

func TestADamagedReadOfOurOwnEntryDoesNotFence(t *testing.T) {
	log := OpenCommitLog(&unluckyBucket{MemoryBucket: NewMemoryBucket()}, rand.Uint64)
	for _, want := range []error{errFlaky, ErrDamaged, nil} {
		if err := log.Append([]byte("entry")); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
}
