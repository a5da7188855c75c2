package rpc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

const (
	pingInterval = time.Second
	// silentPings is how many ping intervals may pass without a byte before the peer counts as dead.
	silentPings         = 3
	maxServiceNameBytes = 64
	maxFrameBytes       = math.MaxInt32
)

var errSilent = errors.New("the peer has fallen silent")

// A wire is one network connection. After the handshake it carries frames: a 4-byte big-endian
// length, then that many bytes. An empty frame is a ping. The client's first other frame names the
// service, and each later one is a message.
type wire struct {
	endpoint *Endpoint
	raw      net.Conn
	reader   *bufio.Reader
	outbox   env.Mailbox[[]byte]
	closed   *env.Cancel
	heard    env.Latch
	silence  atomic.Int32 // ping intervals since the last byte arrived
}

// newWire starts to watch a connection. No frame is written until the handshake has started writeFrames.
func (ep *Endpoint) newWire(raw net.Conn) *wire {
	w := &wire{endpoint: ep, raw: raw, closed: ep.stop.Child()}
	w.reader = bufio.NewReader(w)
	ep.tasks.Go(ep.env, "rpc watch", w.watch)
	return w
}

// goUntilClosed starts a task whose error ends the connection.
func (w *wire) goUntilClosed(name string, task func() error) {
	w.endpoint.tasks.Go(w.endpoint.env, name, func() { w.closed.Fire(task()) })
}

func newConn[Out, In any](w *wire) *Conn[Out, In] {
	send := func(message Out) { w.outbox.Put(marshal(message)) }
	return &Conn[Out, In]{Closed: w.closed, Heard: &w.heard, env: w.endpoint.env, send: send}
}

// readMessages fills the inbox until a read fails.
func (c *Conn[Out, In]) readMessages(w *wire) error {
	for {
		frame, err := w.readFrame(maxFrameBytes)
		var message In
		if err == nil {
			message, err = unmarshal[In](frame)
		}
		if err != nil {
			return fmt.Errorf("read from %s: %w", w.raw.RemoteAddr(), err)
		}
		c.Inbox.Put(message)
	}
}

// Read counts any byte as a sign of life, so that a long frame is not taken for silence.
func (w *wire) Read(p []byte) (int, error) {
	n, err := w.raw.Read(p)
	w.silence.Store(0)
	w.heard.Set(struct{}{})
	return n, err
}

// readFrame returns the next frame that is not a ping. It allocates only as bytes arrive.
func (w *wire) readFrame(limit uint32) ([]byte, error) {
	for {
		size, err := w.readUint32()
		if err != nil {
			return nil, err
		}
		if size > limit {
			return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
		}
		if size == 0 {
			continue
		}
		frame, err := io.ReadAll(io.LimitReader(w.reader, int64(size)))
		if err == nil && len(frame) < int(size) {
			err = io.ErrUnexpectedEOF
		}
		return frame, err
	}
}

func (w *wire) readUint32() (uint32, error) {
	var number [4]byte
	_, err := io.ReadFull(w.reader, number[:])
	return binary.BigEndian.Uint32(number[:]), err
}

// writeFrames sends what is put in the outbox, until a write fails or the connection ends.
func (w *wire) writeFrames() error {
	var buffer []byte
	for {
		if err := env.Await(w.endpoint.env, w.closed, &w.outbox); err != nil {
			return err
		}
		buffer = buffer[:0]
		for _, frame := range w.outbox.Drain() {
			buffer = binary.BigEndian.AppendUint32(buffer, uint32(len(frame)))
			buffer = append(buffer, frame...)
		}
		if _, err := w.raw.Write(buffer); err != nil {
			return fmt.Errorf("write to %s: %w", w.raw.RemoteAddr(), err)
		}
	}
}

// watch pings the peer, and closes the socket once the connection has ended.
func (w *wire) watch() {
	for env.Pause(w.endpoint.env, w.closed, pingInterval) == nil {
		if w.silence.Add(1) > silentPings {
			w.closed.Fire(errSilent)
		}
		w.outbox.Put(nil)
	}
	_ = w.raw.Close() // the cause is already recorded
}
