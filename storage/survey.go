package storage

import "bytes"

// maxSurveyedEntries is how far a survey follows a range through the block cache. It takes the rest to be missing.
const maxSurveyedEntries = 1024

// A finding is what a survey has learned about one key in one run.
type finding uint8

const (
	unknown finding = iota
	absent
	// possible says that the key's block must be read, and that its filter need not be asked.
	possible
	present
)

// A survey finds the blocks of one SST that some keys or ranges need, and that the block cache lacks.
// It fetches only the table's index and filter. One that fails finds less, and the reader then meets the error.
type survey struct {
	prefetcher *prefetcher
	ranges     []KeyRange
	// run is the place of the SST's run in the stack, and place that of the SST in its run.
	run, place int
	sst        *SST
	// touching lists the ranges that overlap the SST. whole says that one of them needs all of it.
	touching []int
	whole    bool

	missing []missingExtent
}

type missingExtent struct {
	extent
	// index is that of the range which needs it.
	index int
}

func (s *survey) add(index int) {
	r := s.ranges[index]
	s.touching = append(s.touching, index)
	if s.prefetcher.how != accessPoint && r.Limit == 0 {
		s.whole = s.whole || bytes.Compare(r.Lower, s.sst.Smallest) <= 0 && s.prefetcher.reaches(r, s.sst.Largest)
	}
}

// lookups returns how many keys the SST's filter could be asked about.
func (s *survey) lookups() int {
	if s.prefetcher.how != accessPoint {
		return 0
	}
	return len(s.touching)
}

func (s *survey) want(index, part int, from, to int64) {
	b := &s.sst.Blob
	s.missing = append(s.missing, missingExtent{extent{part, b.Object, b.Offset + from, b.Offset + min(to, b.Size)}, index})
}

// wantAll stands in for the survey of an SST that is read whole, which need not be opened yet.
func (s *survey) wantAll() {
	store, size := s.prefetcher.store, s.sst.Blob.Size
	if s.prefetcher.how == accessOnce || !store.isOpen(&s.sst.Blob) {
		tail := store.tailSize(s.sst, 0)
		s.want(s.touching[0], tailPart(s.place), size-tail, size)
		if tail == size {
			return
		}
	}
	s.want(s.touching[0], dataPart(s.place), 0, max(size-filterSize(s.sst), 1))
}

func (s *survey) carryOut() {
	store := s.prefetcher.store
	c, err := store.openTableCursor(s.sst, s.prefetcher.how, supply{}, s.lookups())
	if err != nil {
		return
	}
	defer c.close()
	c.blocks.surveying = true
	if s.prefetcher.how == accessPoint {
		s.findKeys(c)
		return
	}
	for _, index := range s.touching {
		s.findRange(c, index)
	}
}

func (s *survey) findKeys(c *tableCursor) {
	filter, err := s.prefetcher.store.loadFilter(c, s.lookups())
	if err != nil {
		return
	}
	findings := s.prefetcher.findings[s.run]
	for _, index := range s.touching {
		key := s.ranges[index].Lower
		if !filter.mayHave(key) {
			findings[index] = absent
			continue
		}
		e, err := seekVersion(c, key, s.prefetcher.epoch)
		switch {
		case isUncached(err):
			findings[index] = possible
			s.want(index, dataPart(s.place), c.blocks.missedFrom, c.blocks.missedTo)
		case err != nil:
			return
		case e == nil:
			findings[index] = absent
		default:
			findings[index] = present
		}
	}
}

// findRange follows a range until a block is missing, and wants all of the range from there on.
func (s *survey) findRange(c *tableCursor, index int) {
	r := s.ranges[index]
	e, err := c.seek(r.Lower)
	for seen := 0; e != nil && seen < maxSurveyedEntries; seen++ {
		if !s.prefetcher.reaches(r, e.key) || r.Limit > 0 && seen == r.Limit {
			return
		}
		e, err = c.next()
	}
	var from, to int64
	switch {
	case isUncached(err):
		from, to = c.blocks.missedFrom, c.blocks.missedTo
	case e != nil:
		from = c.table.endOfBlock(e.key)
		to = from
	default:
		return
	}
	properties := &c.table.reader.Properties
	dataSize := int64(properties.DataSize)
	end := dataSize
	if r.Upper != nil {
		end = c.table.endOfBlock(r.Upper)
	}
	if r.Limit > 0 { // with as much again for other versions of its keys
		entries := min(int64(r.Limit), s.sst.Entries)
		end = min(end, to+2*entries*(dataSize/s.sst.Entries+1))
	}
	// To see that a range has ended, a reader looks at one more entry, which may be in the next block.
	nextBlock := 3 * dataSize / int64(2*max(properties.NumDataBlocks, 1))
	end = min(max(end, to)+nextBlock, dataSize)
	if from < end {
		s.want(index, dataPart(s.place), from, end)
	}
}
