package storage

import (
	"bytes"
	"slices"
)

const (
	// maxPlannedRanges is how many of a reader's keys or ranges one plan covers.
	maxPlannedRanges = 4096
	// straysPerPlan is how many reads a plan may fail to foresee before it is made again.
	straysPerPlan = 8
)

// A prefetcher spares a reader of a tree a round trip to the bucket for each block. It does nothing while the
// caches have all that is read. At the first miss it plans, for every run and for the reader's coming keys or ranges:
//
//  1. Each SST that they touch is opened and surveyed, all at once, to learn which blocks are missing.
//  2. Those are joined into requests, which a fetchQueue for each run keeps under way ahead of the reader.
//
// So a batch takes about two round trips, however many keys and runs there are. A nil prefetcher does nothing.
type prefetcher struct {
	store *Store
	stack []*Run
	epoch Epoch
	how   access
	// upcoming returns the range that the reader is in, from where it has got to, and some that follow.
	// With accessPoint, each is the one key that is its Lower. The slice is the caller's.
	upcoming func() []KeyRange
	// position numbers the range that the reader is in. The plan covers those from plannedFrom up to plannedTo.
	position, plannedFrom, plannedTo int
	strays                           int

	// These have an element for each run, once there is a plan. A run's findings has one for each planned key.
	queues   []fetchQueue
	findings [][]finding
}

// A queue has two parts for each SST of its run: the tail, which opens it, and then its data blocks.
func tailPart(sst int) int { return 2 * sst }
func dataPart(sst int) int { return 2*sst + 1 }

func (p *prefetcher) moveTo(position int) {
	if p != nil {
		p.position = position
	}
}

func (p *prefetcher) planned() bool { return p.plannedFrom <= p.position && p.position < p.plannedTo }

// prepare is called before the reader opens a table or loads a filter.
func (p *prefetcher) prepare() {
	if p != nil && !p.planned() {
		p.plan()
	}
}

// finding returns what the plan has learned of the current key in a run.
func (p *prefetcher) finding(run int) finding {
	if p == nil || !p.planned() {
		return unknown
	}
	return p.findings[run][p.position-p.plannedFrom]
}

// read fills buffer from an offset of an object, and reports whether it could. If not, the reader must fetch it.
func (p *prefetcher) read(buffer []byte, run, part int, object string, offset int64) bool {
	if p == nil {
		return false
	}
	if p.queues != nil && p.queues[run].read(buffer, part, offset) {
		return true
	}
	if p.store.isNear(object, offset, len(buffer)) {
		return false
	}
	p.strays++
	if p.planned() && (p.strays < straysPerPlan || p.how == accessOnce) {
		return false
	}
	p.plan()
	return p.queues[run].read(buffer, part, offset)
}

func (p *prefetcher) close() {
	if p == nil {
		return
	}
	for i := range p.queues {
		p.queues[i].close()
	}
	p.queues, p.findings = nil, nil
	p.plannedTo = p.plannedFrom
}

func (p *prefetcher) plan() {
	p.close()
	ranges := p.upcoming()
	for i, r := range ranges {
		if r.LikelyEnd != nil && bytes.Compare(r.Lower, r.LikelyEnd) <= 0 {
			ranges[i].Upper = r.LikelyEnd
		}
	}
	p.plannedFrom, p.plannedTo = p.position, p.position+len(ranges)
	p.strays = 0
	p.findings = make([][]finding, len(p.stack))
	var surveys []*survey
	for run := range p.stack {
		p.findings[run] = make([]finding, len(ranges))
		surveys = append(surveys, p.surveysOf(run, ranges)...)
	}
	p.runSurveys(surveys)

	wanted := make([][]extent, len(p.stack))
	for _, s := range surveys {
		for _, m := range s.missing {
			if !p.isFoundAbove(s.run, m.index) && !p.store.isNear(m.object, m.from, int(m.size())) {
				wanted[s.run] = append(wanted[s.run], m.extent)
			}
		}
	}
	p.queues = p.store.startQueues(wanted...)
}

// surveysOf returns a survey for each SST of a run that the ranges touch.
func (p *prefetcher) surveysOf(run int, ranges []KeyRange) []*survey {
	ssts := p.stack[run].SSTs
	surveys := make([]*survey, len(ssts))
	for index, r := range ranges {
		for i := p.stack[run].find(r.Lower); i < len(ssts) && p.reaches(r, ssts[i].Smallest); i++ {
			sst := &ssts[i]
			if sst.MinEpoch > p.epoch || sst.Blob.Format != formatTable {
				continue
			}
			if surveys[i] == nil {
				surveys[i] = &survey{prefetcher: p, ranges: ranges, run: run, place: i, sst: sst}
			}
			surveys[i].add(index)
			if r.Limit > 0 { // it will most likely end here
				break
			}
		}
	}
	return slices.DeleteFunc(surveys, func(s *survey) bool { return s == nil })
}

// reaches reports whether a range goes on as far as a key.
func (p *prefetcher) reaches(r KeyRange, key []byte) bool {
	if p.how == accessPoint {
		return bytes.Compare(key, r.Lower) <= 0
	}
	return r.Upper == nil || bytes.Compare(key, r.Upper) < 0
}

// runSurveys runs as many at once as there is memory for the tails that they read.
func (p *prefetcher) runSurveys(surveys []*survey) {
	var pending []*survey
	largestTail := int64(1)
	for _, s := range surveys {
		if s.whole {
			s.wantAll()
		} else {
			pending = append(pending, s)
			largestTail = max(largestTail, p.store.tailSize(s.sst, s.lookups()))
		}
	}
	workers := int(min(max(2*p.store.options.readAheadBytes()/largestTail, 8), maxReaderRequests))
	work := func(worker int) {
		for i := worker; i < len(pending); i += workers {
			pending[i].carryOut()
		}
	}
	var helpers []func()
	for worker := 1; worker < min(workers, len(pending)); worker++ {
		helpers = append(helpers, p.store.options.Tasks.Start(func() { work(worker) }))
	}
	work(0)
	for _, wait := range helpers {
		wait()
	}
}

// isFoundAbove reports whether a higher run is known to have a planned key, so that this one will not be asked.
func (p *prefetcher) isFoundAbove(run, index int) bool {
	return slices.ContainsFunc(p.findings[:run], func(findings []finding) bool { return findings[index] == present })
}

// A supply is a prefetcher as one SST's cursor sees it. The zero value has nothing.
type supply struct {
	ahead *prefetcher
	// run is the place of the SST's run in the stack, and place that of the SST in its run.
	run, place int
}

// readTail and readData fill p from an offset of the SST's blob, and report whether they could.
func (s supply) readTail(p []byte, b *Blob, offset int64) bool {
	return s.ahead != nil && s.ahead.queues[s.run].read(p, tailPart(s.place), b.Offset+offset)
}

func (s supply) readData(p []byte, b *Blob, offset int64) bool {
	return s.ahead.read(p, s.run, dataPart(s.place), b.Object, b.Offset+offset)
}
