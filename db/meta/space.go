package meta

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/meta/journal"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/storage"
)

const (
	spaceProbeName     = "probe/space"
	spaceProbeBytes    = 256 << 10
	spaceProbeInterval = 500 * time.Millisecond
)

var errSpaceReturned = errors.New("the store has space again, so a new term begins")

// A spaceProbe ends a read-only term once the store can be written again.
//
// The leader copes with a disk that fills in two stages. Within the disk's headroom, admission takes
// no new work and the jobs finish what they have. If even the log cannot be written, the journal
// turns read-only, and the leader only answers reads until this probe ends its term.
type spaceProbe struct {
	loop    *term.Loop
	journal *journal.Journal
	bucket  storage.Bucket

	probing bool
	next    time.Duration
}

func (p *spaceProbe) drive() {
	if p.probing || !p.loop.Due(p.next) {
		return
	}
	p.probing = true
	// Checking the log ends the term if another node has managed to write an entry.
	p.journal.WhenLeading(func() {})
	p.loop.Background("meta probe for space", func() func() {
		err := p.bucket.Create(spaceProbeName, make([]byte, spaceProbeBytes))
		if err == nil || errors.Is(err, storage.ErrExists) {
			err = errors.Join(err, p.bucket.Delete(spaceProbeName))
		}
		return func() {
			p.probing = false
			p.next = p.loop.Now() + spaceProbeInterval
			if err == nil {
				p.loop.Done().Fire(errSpaceReturned)
			}
		}
	})
}
