package pgserver

import (
	"io"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

const (
	packetBytes = 32 << 10
	// packetsAhead bounds what is read from a client before the session wants it.
	packetsAhead = 64
)

// inbox carries bytes from the task that reads the socket to the session's task.
type inbox struct {
	env     env.Env
	alive   *env.Cancel
	packets env.Mailbox[[]byte]
	room    env.Semaphore

	// The rest belongs to the session's task. Read gives up with the cause of interrupt, or
	// with onTimeout after waiting for timeout.
	unread    []byte
	interrupt *env.Cancel
	timeout   time.Duration
	onTimeout error
}

// fill reads the socket until it fails, which ends the connection.
func (in *inbox) fill(socket io.Reader) {
	in.room.Release(packetsAhead)
	buffer := make([]byte, packetBytes)
	for in.room.Acquire(in.env, in.alive) == nil {
		n, err := socket.Read(buffer)
		in.packets.Put(slices.Clone(buffer[:n]))
		if err != nil {
			in.alive.Fire(errGone)
			return
		}
	}
}

func (in *inbox) Read(into []byte) (int, error) {
	for len(in.unread) == 0 {
		if packet, ok := in.packets.Poll(); ok {
			in.unread = packet
			in.room.Release(1)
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
