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

// A wire is frames on a network connection: a 4-byte big-endian length, then that many bytes.
// An empty frame is a ping.
type wire struct {
	endpoint *Endpoint
	raw      net.Conn
	reader   *bufio.Reader
	outbox   env.Mailbox[[]byte]
	closed   *env.Cancel
	heard    env.Latch
	silence  atomic.Int32 // ping intervals since the last byte arrived
}

func (ep *Endpoint) newWire(raw net.Conn) *wire {
	w := &wire{endpoint: ep, raw: raw, closed: ep.stop.Child()}
	w.reader = bufio.NewReader(w)
	w.outbox.Put(nil)
	ep.tasks.Go(ep.env, "rpc write", func() { w.closed.Fire(w.writeFrames()) })
	ep.tasks.Go(ep.env, "rpc watch", w.watch)
	return w
}

func overWire[Out, In any](w *wire) *Conn[Out, In] {
	ep := w.endpoint
	c := &Conn[Out, In]{Closed: w.closed, Heard: &w.heard, env: ep.env}
	c.send = func(message Out) { w.outbox.Put(marshal(message)) }
	ep.tasks.Go(ep.env, "rpc read", func() {
		for {
			frame, err := w.readFrame(maxFrameBytes)
			var message In
			if err == nil {
				message, err = unmarshal[In](frame)
			}
			if err != nil {
				w.closed.Fire(fmt.Errorf("read from %s: %w", w.raw.RemoteAddr(), err))
				return
			}
			c.Inbox.Put(message)
		}
	})
	return c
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
	var header [4]byte
	for {
		if _, err := io.ReadFull(w.reader, header[:]); err != nil {
			return nil, err
		}
		size := binary.BigEndian.Uint32(header[:])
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

func (w *wire) writeFrames() error {
	var buffer []byte
	for {
		if err := env.Await(w.endpoint.env, w.closed, &w.outbox); err != nil {
			return err
		}
		buffer = buffer[:0]
		for _, frame := range w.outbox.Drain() {
			buffer = append(binary.BigEndian.AppendUint32(buffer, uint32(len(frame))), frame...)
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
