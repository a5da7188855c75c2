package spill

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/env"
)

// countingDisk counts the scratch files that are open, and the reads of them.
type countingDisk struct {
	env.Env
	open, reads int
}

type countedFile struct {
	env.ScratchFile
	disk *countingDisk
}

func (d *countingDisk) Scratch() (env.ScratchFile, error) {
	file, err := d.Env.Scratch()
	d.open++
	return countedFile{file, d}, err
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.reads++
	return f.ScratchFile.ReadAt(p, offset)
}

func (f countedFile) Close() error {
	f.disk.open--
	return f.ScratchFile.Close()
}

func newCountedSpace(pieceBytes int) (*Space, *countingDisk) {
	disk := &countingDisk{Env: env.Real(nil)}
	return NewSpace(disk, nil, pieceBytes, func() error { return nil }), disk
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gather(into *[]string) EntryVisitor {
	return func(key, value []byte) (bool, error) {
		*into = append(*into, string(key)+"="+string(value))
		return true, nil
	}
}

func TestAMapOnDiskEqualsASortedList(t *testing.T) {
	space, disk := newCountedSpace(16 << 10)
	m, random := space.NewMap(), rand.New(rand.NewPCG(1, 2))
	drawKey := func() string { return fmt.Sprintf("%09d", random.IntN(1+random.IntN(300))) }
	var want []string
	for i := range 6000 {
		key, value := drawKey(), fmt.Sprintf("%040d", i)
		must(t, m.Add([]byte(key), []byte(value)))
		at, _ := slices.BinarySearch(want, key)
		want = slices.Insert(want, at, key+"="+value)
		// The first entries are only sorted, as those of a map that is never looked into are.
		if i < 2000 || i%7 != 0 {
			continue
		}
		key = drawKey()
		from, _ := slices.BinarySearch(want, key)
		to := from
		for to < len(want) && strings.HasPrefix(want[to], key) {
			to++
		}
		var got []string
		if i%50 == 0 {
			to = len(want)
			must(t, m.Scan([]byte(key), gather(&got)))
		} else {
			must(t, m.Find([]byte(key), gather(&got)))
		}
		if !slices.Equal(got, want[from:to]) {
			t.Fatalf("after %d entries, key %s gives %d, and should give %d", i, key, len(got), to-from)
		}
	}
	if disk.open == 0 || disk.open > 12 {
		t.Errorf("%d files are open", disk.open)
	}
	space.Close()
	if disk.open != 0 {
		t.Errorf("%d files outlast the space", disk.open)
	}
}

func TestNewKeysSeldomReadTheDisk(t *testing.T) {
	space, disk := newCountedSpace(64 << 10)
	defer space.Close()
	set, random := space.NewMap(), rand.New(rand.NewPCG(1, 2))
	const keys = 20_000
	for _, key := range random.Perm(keys) {
		if wasFree, err := set.Take(fmt.Append(nil, key)); !wasFree || err != nil {
			t.Fatalf("key %d is taken, with the error %v", key, err)
		}
	}
	if disk.reads > keys/10 {
		t.Errorf("%d keys took %d reads", keys, disk.reads)
	}
}

func TestAHeldReaderOutlastsItsSpace(t *testing.T) {
	space, disk := newCountedSpace(1)
	var list List
	must(t, list.Add(space, numbers(1, 2)))
	rows := space.Hold(list.Read(nil))
	space.Close()
	c, err := rows.Next()
	must(t, err)
	rows.Close()
	if c.Rows != 2 || disk.open != 0 {
		t.Errorf("%d rows were read, and %d files are open", c.Rows, disk.open)
	}
}
