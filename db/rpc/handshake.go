package rpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Version is the version of every protocol between Freshet's processes. Only processes of one
// version talk to each other. Raise it with any change in the shape or the meaning of a message.
// The state and the plans travel in messages, so that includes each addition to the stored format.
const Version = 1

const (
	// unversioned is how the first release looks. It had no handshake, and opened each connection
	// with an empty frame, which is four zero bytes.
	unversioned = 0
	// maxVersion tells Freshet from other protocols, whose first bytes read as a far greater number.
	maxVersion = 1<<16 - 1
	// refusalLogInterval keeps a peer that tries again and again from filling the log.
	refusalLogInterval = 30 * time.Second
)

var errNotFreshet = errors.New("the peer does not speak Freshet's protocol")

// VersionError ends a connection whose peer runs, but speaks another Version.
type VersionError struct {
	Peer        string
	PeerVersion uint32
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s speaks protocol version %d, and this process version %d: every process of a cluster must run the same release",
		e.Peer, e.PeerVersion, Version)
}

// greetServer is the client's half of the handshake.
//
// The client sends its version as 4 big-endian bytes, and the server answers with its own. Nothing
// else is sent until both have been seen to match. That also keeps an unversioned server, which
// takes those bytes for the length of a frame, from closing before its own first bytes have left.
func (w *wire) greetServer() error {
	if err := w.writeVersion(); err != nil {
		return err
	}
	version, err := w.readVersion()
	if err == nil && version != Version {
		return w.refuse(version)
	}
	return err
}

// greetClient is the server's half. It gives an unversioned client no version, which that would
// take for the length of a frame.
func (w *wire) greetClient() error {
	version, err := w.readVersion()
	if err == nil && version != unversioned {
		err = w.writeVersion()
	}
	if err == nil && version != Version {
		return w.refuse(version)
	}
	return err
}

func (w *wire) writeVersion() error {
	if _, err := w.raw.Write(binary.BigEndian.AppendUint32(nil, Version)); err != nil {
		return fmt.Errorf("write to %s: %w", w.raw.RemoteAddr(), err)
	}
	return nil
}

func (w *wire) readVersion() (uint32, error) {
	version, err := w.readUint32()
	if err == nil && version > maxVersion {
		err = errNotFreshet
	}
	if err != nil {
		return 0, fmt.Errorf("read from %s: %w", w.raw.RemoteAddr(), err)
	}
	return version, nil
}

// refuse logs and returns the error for a peer of another version.
func (w *wire) refuse(version uint32) error {
	err := &VersionError{Peer: w.raw.RemoteAddr().String(), PeerVersion: version}
	if w.endpoint.refusals.shouldLog(version, w.endpoint.env.Monotonic()) {
		w.endpoint.env.Log().Error("refused a process of another version", "error", err)
	}
	return err
}

// refusalLog remembers when a peer of each version was last logged. It is safe for concurrent use.
type refusalLog struct {
	mu       sync.Mutex
	loggedAt map[uint32]time.Duration
}

func (r *refusalLog) shouldLog(version uint32, now time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at, logged := r.loggedAt[version]; logged && now < at+refusalLogInterval {
		return false
	}
	if r.loggedAt == nil {
		r.loggedAt = map[uint32]time.Duration{}
	}
	r.loggedAt[version] = now
	return true
}
