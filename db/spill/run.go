package spill

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/env"
)

const (
	// A run is read in pages of at least minPageBytes, and of more where it would have over maxPages.
	minPageBytes = 2 << 10
	maxPages     = 32 << 10
	// scanBytes is how much a scan reads of a run at a time, and writeBytes how much is written.
	scanBytes  = 32 << 10
	writeBytes = 256 << 10
)

// A run is a file of sorted entries:
//
//	uvarint key size | uvarint value size | key | value
type run struct {
	space     *Space
	file      env.ScratchFile
	pages     []page
	sizeBytes int64
	entries   int
	// level counts the merges that its entries have been through.
	level int
	// lookups is where the last lookup ended, since the next is often for a key that follows.
	lookups cursor
}

type page struct {
	firstKey []byte
	offset   int64
}

func appendEntry(dst, key, value []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(key))), uint64(len(value)))
	return append(append(dst, key...), value...)
}

func cutEntry(data []byte) (key, value, rest []byte) {
	keySize, n := binary.Uvarint(data)
	valueSize, m := binary.Uvarint(data[n:])
	data = data[n+m:]
	end := keySize + valueSize
	return data[:keySize:keySize], data[keySize:end:end], data[end:]
}

// writeRun makes a run of the sorted entries that fill adds, which take about sizeBytes.
func writeRun(s *Space, sizeBytes int64, fill func(add EntryVisitor) error) (*run, error) {
	file, err := s.env.Scratch()
	if err != nil {
		return nil, diskError(err)
	}
	r := &run{space: s, file: file}
	r.lookups.run = r
	pageBytes := max(minPageBytes, sizeBytes/maxPages)
	var unwritten []byte
	write := func() error {
		if _, err := file.Write(unwritten); err != nil {
			return diskError(err)
		}
		r.sizeBytes += int64(len(unwritten))
		unwritten = unwritten[:0]
		return nil
	}
	err = fill(func(key, value []byte) (bool, error) {
		offset := r.sizeBytes + int64(len(unwritten))
		if len(r.pages) == 0 || offset-r.pages[len(r.pages)-1].offset >= max(pageBytes, 64*int64(len(key))) {
			r.pages = append(r.pages, page{bytes.Clone(key), offset})
		}
		r.entries++
		unwritten = appendEntry(unwritten, key, value)
		if len(unwritten) < writeBytes {
			return true, nil
		}
		return true, write()
	})
	if err == nil {
		err = write()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *run) close() { _ = r.file.Close() } // its contents are no longer wanted

// find visits the entries with a key, and reports whether more are wanted.
func (r *run) find(key []byte, visit EntryVisitor) (more bool, err error) {
	c := &r.lookups
	for err = c.seek(key); err == nil && c.valid && bytes.Equal(c.key, key); err = c.next() {
		if more, err := visit(c.key, c.value); !more || err != nil {
			return false, err
		}
	}
	if err != nil {
		*c = cursor{run: r}
	}
	return true, err
}

// A cursor is a place in a run.
type cursor struct {
	run *run
	// readBytes is how much to read at a time, if that is more than a page.
	readBytes int64
	// key and value are the entry at the cursor, if it is valid. passed is the key before that, if it is known.
	key, value, passed []byte
	valid              bool
	// rest has the entries that follow, up to the page nextPage.
	rest     []byte
	nextPage int
}

// seek moves to the first entry whose key is no less than one.
func (c *cursor) seek(key []byte) error {
	pages := c.run.pages
	isAhead := c.passed != nil && bytes.Compare(c.passed, key) < 0
	if !isAhead || c.nextPage < len(pages) && bytes.Compare(pages[c.nextPage].firstKey, key) < 0 {
		// The entries of a key may begin at the end of the page before the first that starts with it.
		later := sort.Search(len(pages), func(i int) bool { return bytes.Compare(pages[i].firstKey, key) >= 0 })
		*c = cursor{run: c.run, readBytes: c.readBytes, nextPage: max(later-1, 0)}
		if err := c.next(); err != nil {
			return err
		}
	}
	for c.valid && bytes.Compare(c.key, key) < 0 {
		if err := c.next(); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) next() error {
	c.passed = c.key
	if len(c.rest) == 0 {
		if err := c.read(); err != nil {
			return err
		}
	}
	c.valid = len(c.rest) > 0
	if c.valid {
		c.key, c.value, c.rest = cutEntry(c.rest)
	}
	return nil
}

// read loads the next pages, if there are any.
func (c *cursor) read() error {
	pages := c.run.pages
	if c.nextPage == len(pages) {
		return nil
	}
	if err := c.run.space.interrupted(); err != nil {
		return err
	}
	from, to := pages[c.nextPage].offset, c.run.sizeBytes
	for c.nextPage++; c.nextPage < len(pages); c.nextPage++ {
		if pages[c.nextPage].offset-from > c.readBytes {
			to = pages[c.nextPage].offset
			break
		}
	}
	c.rest = make([]byte, to-from)
	if _, err := c.run.file.ReadAt(c.rest, from); err != nil {
		return diskError(err)
	}
	return nil
}

// mergeRuns visits the entries of some runs from a key on. Of two with one key, the later run's comes first.
func mergeRuns(runs []*run, from []byte, visit EntryVisitor) error {
	var h cursorHeap
	for serial, r := range runs {
		c := &mergeCursor{cursor{run: r, readBytes: scanBytes}, serial}
		if err := c.seek(from); err != nil {
			return err
		}
		if c.valid {
			h = append(h, c)
		}
	}
	for i := len(h)/2 - 1; i >= 0; i-- {
		h.siftDown(i)
	}
	for len(h) > 0 {
		c := h[0]
		if more, err := visit(c.key, c.value); !more || err != nil {
			return err
		}
		if err := c.next(); err != nil {
			return err
		}
		if !c.valid {
			h[0], h = h[len(h)-1], h[:len(h)-1]
		}
		h.siftDown(0)
	}
	return nil
}

type mergeCursor struct {
	cursor
	serial int
}

// cursorHeap has the cursor with the first entry on top.
type cursorHeap []*mergeCursor

func (h cursorHeap) before(i, j int) bool {
	order := bytes.Compare(h[i].key, h[j].key)
	return order < 0 || order == 0 && h[i].serial > h[j].serial
}

func (h cursorHeap) siftDown(i int) {
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h.before(child+1, child) {
			child++
		}
		if h.before(i, child) {
			return
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
}

// A filter is a Bloom filter in which all the bits of a key lie in one word. A nil one ignores additions.
type filter []uint64

func newFilter(sizeBytes int) filter { return make(filter, sizeBytes/8+1) }

func (f filter) place(key []byte) (word *uint64, bits uint64) {
	hash := xxh3.Hash(key)
	return &f[(hash>>32)*uint64(len(f))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f filter) add(key []byte) {
	if f != nil {
		word, bits := f.place(key)
		*word |= bits
	}
}

func (f filter) mayHave(key []byte) bool {
	word, bits := f.place(key)
	return *word&bits == bits
}
