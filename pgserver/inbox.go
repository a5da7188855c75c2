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
	// longRequest is how long the session may go without reading before the background task reads for it.
	longRequest = 250 * time.Millisecond
)

// inbox gives the session's task its client's bytes.
//
// Usually that task reads the socket itself, which saves a task switch on every request. A background task
// reads in two cases. One is a request that takes long: someone must notice if the client goes away, and
// cancel it. The other is a wait that can time out or be cancelled, which a blocking read cannot.
type inbox struct {
	env    env.Env
	alive  *env.Cancel
	stream io.Reader

	mu sync.Mutex
	// reader is the task that is reading the socket now.
	reader reader
	// packets has what the background task has read, and room a permit for each that it may still add.
	packets env.Mailbox[[]byte]
	room    env.Semaphore
	// progress grows whenever the session reads. If it stands still, the session is busy with a request.
	progress int
	// wanted asks the background task to read a packet.
	wanted bool
	// dormant says that the background task sleeps until it is nudged, and has no timer running.
	dormant bool
	nudges  env.Mailbox[struct{}]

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
	backgroundTask
)

// readInBackground is the background task. It ends with the connection.
func (in *inbox) readInBackground() {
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

// awaitTurn waits until the background task should read a packet, and claims the socket for it. It returns
// false if the connection ends first. seen is what progress was a longRequest ago.
func (in *inbox) awaitTurn(seen *int) bool {
	if in.room.Acquire(in.env, in.alive) != nil {
		return false
	}
	for in.alive.Err() == nil {
		in.mu.Lock()
		busy := in.progress == *seen
		take := in.reader == nobody && (in.wanted || busy)
		if take {
			in.reader, in.wanted = backgroundTask, false
		}
		in.dormant = !take && busy
		timeout, progress := longRequest, in.progress
		if in.dormant {
			timeout = env.Forever
		}
		in.mu.Unlock()
		if take {
			return true
		}
		if env.WaitAny(in.env, timeout, &in.nudges, in.alive) == env.TimedOut {
			*seen = progress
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

// next returns a packet if one is queued. Otherwise it claims the socket for the session and returns direct,
// or leaves the reading to the background task and returns neither.
func (in *inbox) next() (packet []byte, direct bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.progress++
	if packet, ok := in.packets.Poll(); ok {
		in.room.Release(1)
		return packet, false
	}
	switch {
	case in.reader == backgroundTask:
	case in.timeout == env.Forever && in.interrupt == in.alive:
		in.reader, in.wanted = sessionTask, false
		return nil, true
	default:
		in.wanted = true
		in.nudges.Put(struct{}{})
	}
	return nil, false
}

// readDirectly reads on the session's task. If the connection must end meanwhile, watch interrupts the read
// with a deadline.
func (in *inbox) readDirectly(into []byte) (int, error) {
	n, err := in.stream.Read(into)
	in.mu.Lock()
	in.reader = nobody
	in.progress++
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
