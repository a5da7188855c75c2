package meta_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/storage"
)

// otherVersion is the network of another release. It flips bits of the version in both directions
// of each handshake, so that it agrees with its own kind and with no one else.
type otherVersion struct{ env.Env }

func (o otherVersion) Dial(address string) (net.Conn, error) {
	conn, err := o.Env.Dial(address)
	return &flippingConn{Conn: conn}, err
}

func (o otherVersion) Listen(address string) (net.Listener, error) {
	listener, err := o.Env.Listen(address)
	return flippingListener{listener}, err
}

type flippingListener struct{ net.Listener }

func (l flippingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &flippingConn{Conn: conn}, err
}

type flippingConn struct {
	net.Conn
	read, written int
}

const flippedBits = 0x80

func (c *flippingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	flipFourthByte(p[:n], &c.read)
	return n, err
}

func (c *flippingConn) Write(p []byte) (int, error) {
	p = slices.Clone(p)
	flipFourthByte(p, &c.written)
	return c.Conn.Write(p)
}

func flipFourthByte(p []byte, passed *int) {
	if i := 3 - *passed; 0 <= i && i < len(p) {
		p[i] ^= flippedBits
	}
	*passed += len(p)
}

// expect lets time pass, and fails unless just these things happened.
func (c *cluster) expect(d time.Duration, want ...string) {
	c.t.Helper()
	if got := c.pass(d); !slices.Equal(got, want) {
		c.must(fmt.Errorf("got %q, want %q", got, want))
	}
}

// expectRefusalBy fails unless a machine has logged, once, that it refused a peer of some version.
func (c *cluster) expectRefusalBy(machine string, version int) {
	c.t.Helper()
	both := fmt.Sprintf("speaks protocol version %d, and this process version %d", version, rpc.Version)
	logged := 0
	for _, line := range c.world.Timeline() {
		before, _, found := strings.Cut(line, "level=ERROR")
		if found && strings.Contains(before, machine) && strings.Contains(line, both) {
			logged++
		}
	}
	if logged != 1 {
		c.must(fmt.Errorf("%s has logged %q %d times", machine, both, logged))
	}
}

func TestAMetaNodeOfAnotherVersionLeavesALiveLeaderAlone(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader := c.startMeta("leader")
		c.expect(time.Second, "log 1: lead term=1 leader:1; cut e1")
		standby, lone := c.world.NewNode("standby"), c.world.NewNode("lone")
		c.startMetaOn(standby, otherVersion{standby}, addressOf("standby"))
		c.startMetaOn(lone, otherVersion{lone}, "")
		c.expect(20 * time.Second)
		for _, machine := range []string{"leader", "standby", "lone"} {
			c.expectRefusalBy(machine, rpc.Version^flippedBits)
		}
		if err, _ := c.metas["lone"].ended.Get(); !errors.Is(err, meta.ErrClusterRuns) {
			t.Errorf("a process that would be the whole cluster ended with %v", err)
		}

		leader.process.Kill(0)
		c.expect(5*time.Second, "log 2: lead term=2 standby:1; cut e2")
		if _, refused := errors.AsType[*rpc.VersionError](c.join("frontend", protocol.Frontend, "standby")); !refused {
			t.Error("a frontend of another version was not told so")
		}
	})
}

// frame returns bytes as the first release sent them. With none, that is its ping.
func frame(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func TestALeaderOfTheFirstReleaseIsLeftAlone(t *testing.T) {
	inCluster(t, func(c *cluster) {
		lead := state.Op{Lead: &state.Leader{Term: 1, Address: addressOf("old")}}
		c.must(storage.OpenCommitLog(c.world.Bucket.Objects, c.env.Random).Append(codec.Encode([]state.Op{lead})))
		c.followLog()
		old := c.world.NewNode("old")
		old.Go("accept", func() {
			listener, err := old.Listen(addressOf("old"))
			c.must(err)
			for {
				conn, err := listener.Accept()
				c.must(err)
				_, err = conn.Write(frame(nil))
				c.must(err)
			}
		})
		c.startMeta("new")
		c.expect(20*time.Second, "log 1: lead term=1 old:1")
		c.expectRefusalBy("new", 0)
		old.Kill(0)
		c.expect(5*time.Second, "log 2: lead term=2 new:1; cut e1")
	})
}

func TestOfTheFirstReleaseOnlyAStandbyIsAnswered(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader := c.startMeta("leader")
		c.pass(time.Second)
		greet := func(role string) net.Conn {
			conn, err := c.env.Dial(addressOf("leader"))
			c.must(err)
			hello := codec.Encode(map[string]map[string]string{"Hello": {"Role": role, "Address": "old:1"}})
			_, err = conn.Write(slices.Concat(frame(nil), frame([]byte("meta")), frame(hello)))
			c.must(err)
			return conn
		}
		if answer, _ := io.ReadAll(greet("frontend")); len(answer) > 0 {
			t.Errorf("a frontend was answered %q", answer)
		}

		// The standby pings, and hears a welcome and then only pings, for as long as the leader leads.
		standby := greet("standby")
		for range 10 {
			c.expect(time.Second)
			_, err := standby.Write(frame(nil))
			c.must(err)
		}
		if slices.ContainsFunc(c.world.Timeline(), func(line string) bool { return strings.Contains(line, "joined") }) {
			t.Error("the standby was given a session")
		}
		leader.stop.Fire(rpc.ErrClosed)
		answer, _ := io.ReadAll(standby)
		pings, welcomed := bytes.CutPrefix(answer, frame(codec.Encode(map[string]struct{}{"Welcome": {}})))
		if !welcomed || len(pings) < 9*len(frame(nil)) || len(bytes.Trim(pings, "\x00")) > 0 {
			t.Errorf("a standby was answered %q", answer)
		}
		c.expectRefusalBy("leader", 0)
	})
}
