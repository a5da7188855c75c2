package meta

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/storage"
)

const (
	// writeAmplification is the room that a byte of a write takes until it is compacted: in the
	// write itself, the table, its change log and a view.
	writeAmplification = 4
	spaceCheckInterval = 500 * time.Millisecond

	spaceProbe      = "probe/space"
	spaceProbeBytes = 256 << 10
)

var errSpaceReturned = errors.New("the store has space again, so a new term begins")

// space is how the leader copes with a disk that fills, in two stages.
//
// Within the disk's headroom it takes no new work, and finishes what it has. If even the log cannot
// be written, it turns read-only for the rest of its term: it forgets what is not durable, and only
// answers reads. It checks the log for each of them, so that is safe even if it was never elected.
type space struct {
	short, readOnly bool
	probing         bool
	nextProbe       time.Duration
}

// hasRoom reports whether work that adds some bytes to the store may begin.
func (l *leader) hasRoom(bytes int64) bool {
	room := storage.SpaceOf(l.bucket).RoomBytes()
	if short := room < 0; short != l.space.short {
		l.space.short = short
		if short {
			l.record(protocol.StoreFailed, 0, "the store's disk is nearly full, so writes are refused and sources and backfills wait")
		} else {
			l.env.Log().Info("the store's disk has room again")
		}
	}
	if room < bytes {
		l.env.Probe("meta.no_room")
		l.due(l.now + spaceCheckInterval)
	}
	return room >= bytes
}

// hasRoomFor counts the tables' unapplied writes too, since they have been promised room.
func (l *leader) hasRoomFor(writes []state.TableWrite) bool {
	var bytes int64
	for _, write := range writes {
		if job := l.head.Job(write.Table); job != nil {
			bytes += job.WriteBytes
		}
		bytes += write.Rows.Size
	}
	return l.hasRoom(writeAmplification * bytes)
}

// turnReadOnly follows an entry that is known not to have been written.
func (l *leader) turnReadOnly() {
	l.env.Probe("meta.read_only")
	l.record(protocol.StoreFailed, 0, "the store's disk is full, so nothing can change until space is freed")
	l.space.readOnly = true
	l.leasedUntil.Store(0)
	l.stopRuns(func(*run) bool { return true })
	l.head = l.durable
	j := &l.journal
	unanswered := append(j.landing, j.waiting...)
	j.pending, j.inFlight, j.landing, j.waiting = nil, nil, nil, nil
	for _, answer := range unanswered {
		answer()
	}
	for _, w := range l.writes.waiting {
		l.reply(w.from, protocol.Reply{ID: w.request.ID})
	}
	l.writes.waiting = nil
	for _, s := range l.sessions.withRole(protocol.Frontend) {
		s.conn.Send(protocol.FromMeta{ReadOnly: true})
	}
	for _, s := range l.sessions.withRole(protocol.Compute) {
		s.conn.Send(protocol.FromMeta{Transfers: &protocol.Transfers{}})
	}
}

// handleReadOnly answers a message that would change something, and reports whether it was one.
func (l *leader) handleReadOnly(s *session, message protocol.ToMeta) bool {
	switch r := message.Request; {
	case r != nil && (r.Write != nil || r.RowIDs > 0 || r.Cut):
		l.reply(s, protocol.Reply{ID: r.ID})
	case message.Hurry != 0:
		s.conn.Send(protocol.FromMeta{ReadOnly: true})
	default:
		return message.Release != 0 || message.TaskDone != nil
	}
	return true
}

// probeForSpace ends a read-only term once an object can be written, or another node has written one.
func (l *leader) probeForSpace() {
	if l.space.probing || !l.due(l.space.nextProbe) {
		return
	}
	l.space.probing = true
	l.whenLeading(func() {})
	l.background("meta probe for space", func() func() {
		err := l.bucket.Create(spaceProbe, make([]byte, spaceProbeBytes))
		if err == nil || errors.Is(err, storage.ErrExists) {
			err = errors.Join(err, l.bucket.Delete(spaceProbe))
		}
		return func() {
			l.space.probing, l.space.nextProbe = false, l.now+spaceCheckInterval
			if err == nil {
				l.done.Fire(errSpaceReturned)
			}
		}
	})
}
