package pgserver

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

const (
	packetBytes = 32 << 10
	// packetsAhead bounds what is read from a client before the session wants it.
	packetsAhead = 64
	// longRequest is how long the session may leave the socket alone before it is read for it.
	longRequest = 250 * time.Millisecond
)

// inbox gives the session's task its client's bytes. Between requests that task reads the socket
// itself, which saves a switch. A stand-in task reads while a request takes long, so that a client
// that goes away cancels it, and for waits that can time out or be cancelled.
type inbox struct {
	env    env.Env
	alive  *env.Cancel
	stream io.Reader

	mu      sync.Mutex
	reader  reader
	packets env.Mailbox[[]byte]
	room    env.Semaphore
	// turns counts the session's calls for more. wanted asks the stand-in for a packet, and dormant
	// says that it waits for a nudge, not for the time.
	turns           int
	wanted, dormant bool
	nudges          env.Mailbox[struct{}]

	// The rest belongs to the session's task. Read gives up with the cause of interrupt, or
	// with onTimeout after waiting for timeout.
	unread    []byte
	interrupt *env.Cancel
	timeout   time.Duration
	onTimeout error
}

// reader is the task that is reading the socket.
type reader uint8

const (
	nobody reader = iota
	sessionTask
	standInTask
)

// standIn is the stand-in's task, which ends with the connection.
func (in *inbox) standIn() {
	in.room.Release(packetsAhead)
	var buffer []byte
	for seen := -1; in.awaitTurn(&seen); {
		if buffer == nil {
			buffer = make([]byte, packetBytes)
		}
		n, err := in.stream.Read(buffer)
		in.mu.Lock()
		in.reader = nobody
		in.packets.Put(slices.Clone(buffer[:n]))
		in.mu.Unlock()
		if err != nil {
			in.alive.Fire(errGone)
		}
	}
}

// awaitTurn returns true with the socket and room for a packet. The session is taken to be busy
// for as long as its turns stand at seen.
func (in *inbox) awaitTurn(seen *int) bool {
	if in.room.Acquire(in.env, in.alive) != nil {
		return false
	}
	for in.alive.Err() == nil {
		in.mu.Lock()
		still := in.turns == *seen
		take := in.reader == nobody && (in.wanted || still)
		if take {
			in.reader, in.wanted = standInTask, false
		}
		in.dormant = !take && still
		timeout, turns := longRequest, in.turns
		if in.dormant {
			timeout = env.Forever
		}
		in.mu.Unlock()
		if take {
			return true
		}
		if env.WaitAny(in.env, timeout, &in.nudges, in.alive) == env.TimedOut {
			*seen = turns
		}
		in.nudges.Drain()
	}
	return false
}

func (in *inbox) Read(into []byte) (int, error) {
	for len(in.unread) == 0 {
		switch packet, direct := in.next(); {
		case direct:
			return in.readDirectly(into)
		case packet != nil:
			in.unread = packet
			continue
		}
		switch env.WaitAny(in.env, in.timeout, &in.packets, in.interrupt) {
		case env.TimedOut:
			return 0, in.onTimeout
		case 1:
			return 0, in.interrupt.Err()
		}
	}
	n := copy(into, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

// next returns a packet, or the socket, or neither once a packet is on its way.
func (in *inbox) next() (packet []byte, direct bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.turns++
	if packet, ok := in.packets.Poll(); ok {
		in.room.Release(1)
		return packet, false
	}
	switch {
	case in.reader == standInTask:
	case in.timeout == env.Forever && in.interrupt == in.alive:
		in.reader, in.wanted = sessionTask, false
		return nil, true
	default:
		in.wanted = true
		in.nudges.Put(struct{}{})
	}
	return nil, false
}

// readDirectly is ended by the socket's deadline when the connection ends.
func (in *inbox) readDirectly(into []byte) (int, error) {
	n, err := in.stream.Read(into)
	in.mu.Lock()
	in.reader = nobody
	in.turns++
	if in.dormant {
		in.dormant = false
		in.nudges.Put(struct{}{})
	}
	in.mu.Unlock()
	if err != nil && n == 0 {
		in.alive.Fire(errGone)
		return 0, in.alive.Err()
	}
	return n, nil
}
