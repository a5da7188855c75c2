package opstate

// An Arena hands out bytes from pages that hold no pointers, so the garbage collector need not scan
// them. It frees nothing: its owner copies what is live to a new arena, and slices into the old
// one stay valid.
type Arena struct {
	pages [][]byte
	bytes int64
}

// An Address locates bytes in an arena: the page counted from 1, then the offset. Zero is nowhere.
type Address uint64

const (
	smallestPageBytes = 1 << 10
	largestPageBytes  = 1 << 20
)

// Allocate returns room for so many bytes, and its address.
func (a *Arena) Allocate(size int) (Address, []byte) {
	last := len(a.pages) - 1
	if last < 0 || len(a.pages[last])+size > cap(a.pages[last]) {
		usualBytes := min(max(a.bytes/2, smallestPageBytes), largestPageBytes)
		pageBytes := max(size, int(usualBytes))
		a.pages = append(a.pages, make([]byte, 0, pageBytes))
		a.bytes += int64(pageBytes)
		last++
	}
	offset := len(a.pages[last])
	a.pages[last] = a.pages[last][:offset+size]
	return Address(last+1)<<32 | Address(offset), a.pages[last][offset:]
}

// From returns the bytes from an address to the end of its page.
func (a *Arena) From(at Address) []byte { return a.pages[at>>32-1][uint32(at):] }

// MemoryBytes returns the size of all pages.
func (a *Arena) MemoryBytes() int64 { return a.bytes }
