package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
)

var errFlaky = errors.New("the bucket did not answer")

// logRace runs would-be leaders that can be paused, for very long, around any bucket call, and whose requests
// can land long after they were given up. A snapshot is all the entries so far, so each contender can be held
// to the one true history.
type logRace struct {
	*MemoryBucket
	t *testing.T
	r *rand.Rand
	// first has the first record created under each name, and late the creates that are still on their way.
	first map[string]record
	late  []func() error

	history []string
	// next is the place after the history.
	next                        place
	fenced, reused, overtakings int
}

func (race *logRace) create(name string, data []byte) error {
	if err := race.Create(name, data); err != nil || !strings.HasPrefix(name, entryPrefix) {
		return err
	}
	if _, again := race.first[name]; again {
		race.reused++
		return nil
	}
	race.first[name] = must(decodeRecord(name, binary.LittleEndian.Uint64(data[8:]), data))
	if name != race.next.name() {
		race.overtakings++
	}
	for entry, ok := race.first[race.next.name()]; ok; entry, ok = race.first[race.next.name()] {
		race.history = append(race.history, string(entry.payload))
		race.next = place{entry.term, entry.number + 1}
	}
	return nil
}

// contender is one process's connection to the bucket.
type contender struct {
	*logRace
	pause func()
}

func (c contender) Create(name string, data []byte) error {
	c.pause()
	defer c.pause()
	if len(c.late) > 0 && c.r.IntN(4) == 0 {
		i := c.r.IntN(len(c.late))
		_ = c.late[i]() // nobody is left to hear how it went
		c.late = slices.Delete(c.late, i, i+1)
	}
	if c.r.IntN(10) == 0 {
		c.late = append(c.late, func() error { return c.create(name, data) })
		return errFlaky
	}
	err := c.create(name, data)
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
	switch action := c.r.IntN(5); {
	case action == 0:
		deposed := len(c.history) > len(known)
		err := log.Verify()
		if err == nil && deposed || err != nil && len(c.history) == len(known) {
			c.t.Fatalf("Verify at %d of %d: %v", len(known), len(c.history), err)
		}
		return known, err
	case action == 1:
		if err := log.WriteSnapshot(log.Index(), []byte(strings.Join(known, " "))); err != nil {
			return known, err
		}
		return known, log.Trim()
	case action == 2 && log.leading:
		return c.overlap(log, known)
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

// overlap writes three entries in any order. At the first failure it gives up, as if it had crashed.
func (c contender) overlap(log *CommitLog, known []string) ([]string, error) {
	slots := []*Slot{log.Reserve(), log.Reserve(), log.Reserve()}
	payloads := []string{fmt.Sprint(c.r.Uint32()), fmt.Sprint(c.r.Uint32()), fmt.Sprint(c.r.Uint32())}
	for _, i := range c.r.Perm(len(slots)) {
		if err := slots[i].Write([]byte(payloads[i])); err != nil {
			return known, err
		}
	}
	for _, slot := range slots {
		log.Confirm(slot)
	}
	return append(known, payloads...), nil
}

func TestContendersAgreeOnOneHistory(t *testing.T) {
	var fenced, reused, overtakings int
	for seed := range uint64(300) {
		race := &logRace{
			MemoryBucket: NewMemoryBucket(), t: t, r: rand.New(rand.NewPCG(seed, 0)),
			first: map[string]record{}, next: place{number: 1},
		}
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
		fenced += race.fenced
		reused += race.reused
		overtakings += race.overtakings
	}
	if fenced == 0 || reused == 0 || overtakings == 0 {
		t.Fatalf("the races were not reached: %d fenced, %d places created twice, %d overtakings", fenced, reused, overtakings)
	}
}

// takeOver loads a log and begins a term on it. It returns what it read too.
func takeOver(t *testing.T, bucket Bucket, payload string) (*CommitLog, string) {
	t.Helper()
	log := OpenCommitLog(bucket, rand.Uint64)
	snapshot, entries, err := log.Load()
	check(t, err)
	check(t, log.Append([]byte(payload)))
	return log, string(snapshot) + string(bytes.Join(entries, nil))
}

func TestAFenceOutlastsTrimmingAndShutsOutStragglers(t *testing.T) {
	bucket := NewMemoryBucket()
	deposed, _ := takeOver(t, bucket, "a")
	slow, overtaking := deposed.Reserve(), deposed.Reserve()
	check(t, overtaking.Write([]byte("straggler")))

	successor, read := takeOver(t, bucket, "b")
	check(t, successor.Append([]byte("c")))
	third, readLater := takeOver(t, bucket, "d")
	if read != "a" || readLater != "abc" {
		t.Fatalf("the successors read %q and %q", read, readLater)
	}
	check(t, third.WriteSnapshot(4, []byte("abcd")))
	check(t, third.Trim())
	fences := []string{place{0, 1}.name(), place{1, 2}.name(), place{2, 4}.name()}
	if left := must(bucket.List(entryPrefix, "")); !slices.Equal(left, fences) {
		t.Errorf("trimming left %v", left)
	}
	if err := slow.Write([]byte("late")); !errors.Is(err, ErrFenced) {
		t.Errorf("the deposed leader's write gave %v", err)
	}
	if err := successor.Verify(); !errors.Is(err, ErrFenced) {
		t.Errorf("the second leader's check gave %v", err)
	}
}

// firstVersion encodes a record as the releases without terms did.
func firstVersion(number uint64, payload string) []byte {
	data := binary.LittleEndian.AppendUint32([]byte(recordMagic), 1)
	data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, number), 0)
	data = append(data, payload...)
	return binary.LittleEndian.AppendUint64(data, xxh3.Hash(data))
}

func TestALogWithoutTermsIsContinuedOutOfItsWritersReach(t *testing.T) {
	bucket := NewMemoryBucket()
	check(t, bucket.Create("snapshot/00000000000000000001", firstVersion(1, "a")))
	check(t, bucket.Create("log/00000000000000000002", firstVersion(2, "b")))
	deposed, read := takeOver(t, bucket, "c")
	if err := bucket.Create("log/00000000000000000003", firstVersion(3, "x")); read != "ab" || !errors.Is(err, ErrExists) {
		t.Fatalf("read %q, and the old writer's next entry gave %v", read, err)
	}
	successor, _ := takeOver(t, bucket, "d")
	check(t, successor.WriteSnapshot(4, []byte("abcd")))
	// The old writer wakes in its Trim, and deletes each entry whose name it can parse.
	for _, name := range must(bucket.List(entryPrefix, "")) {
		if _, err := strconv.ParseUint(strings.TrimPrefix(name, entryPrefix), 10, 64); err == nil {
			check(t, bucket.Delete(name))
		}
	}
	if err := deposed.Append([]byte("late")); !errors.Is(err, ErrFenced) {
		t.Errorf("the deposed leader's write gave %v", err)
	}
	check(t, successor.Append([]byte("e")))
	if _, read := takeOver(t, bucket, "f"); read != "abcde" {
		t.Errorf("read %q", read)
	}
}

func TestALostFenceIsDamage(t *testing.T) {
	bucket := NewMemoryBucket()
	takeOver(t, bucket, "a")
	successor, _ := takeOver(t, bucket, "b")
	check(t, successor.Append([]byte("c")))
	check(t, bucket.Delete(place{1, 2}.name()))
	if _, _, err := OpenCommitLog(bucket, nil).Load(); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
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
	entry := func(number uint64, payload string) []byte {
		return record{number: number, term: 1, confirmed: number - 1, payload: []byte(payload)}.encode()
	}
	victim := place{1, 2}.name()
	newer := entry(2, "")[:recordHeaderBytes]
	newer[4]++
	flipped := entry(2, "payload")
	flipped[recordHeaderBytes]++
	for name, c := range map[string]struct {
		record []byte
		want   error
	}{
		"missing":   {nil, ErrDamaged},
		"empty":     {[]byte{}, ErrDamaged},
		"flipped":   {flipped, ErrDamaged},
		"misplaced": {entry(7, ""), ErrDamaged},
		"newer":     {binary.LittleEndian.AppendUint64(newer, xxh3.Hash(newer)), ErrNewerFormat},
	} {
		bucket := NewMemoryBucket()
		check(t, bucket.Create(place{0, 1}.name(), entry(1, "")))
		check(t, bucket.Create(place{1, 3}.name(), entry(3, "")))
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
