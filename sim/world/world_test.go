package world

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, seed uint64, main func(*World, *Node) error) *World {
	t.Helper()
	w := New(seed, Options{})
	if err := w.Run(func(n *Node) error { return main(w, n) }); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return w
}

// echoServer starts a node that sends back what it receives, and connects to it.
func echoServer(w *World, client *Node) (*Node, net.Conn) {
	server := w.NewNode("server")
	l := must(server.Listen("server:7"))
	server.Go("echo", func() {
		c := must(l.Accept())
		_, _ = io.Copy(c, c)
		_ = c.Close()
	})
	return server, must(client.Dial("server:7"))
}

func TestASeedHasOneTraceAndStreamsArriveIntact(t *testing.T) {
	scenario := func(w *World, n *Node) error {
		w.Network.BufferBytes, w.Network.SlowRate = 100, 0.1
		_, c := echoServer(w, n)
		for _, letter := range []string{"a", "b"} {
			n.Go("write", func() { must(c.Write(bytes.Repeat([]byte(letter), 5000))) })
		}
		got := make([]byte, 10000)
		must(io.ReadFull(c, got))
		if bytes.Count(got[:5000], got[:1]) != 5000 || bytes.Count(got[5000:], got[9999:]) != 5000 {
			return errors.New("two writes were interleaved")
		}
		return nil
	}
	first, again, other := run(t, 1, scenario), run(t, 1, scenario), run(t, 2, scenario)
	if first.Trace() != again.Trace() || first.Trace() == other.Trace() {
		t.Fatalf("traces: %x, %x again, %x for another seed", first.Trace(), again.Trace(), other.Trace())
	}
}

func TestConnectionsUnderFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*World, *Node, net.Conn)
		want  error
		after time.Duration
	}{
		"partition": {func(w *World, _ *Node, _ net.Conn) { w.Network.Partition("main", "server", 3*time.Second) }, nil, 3 * time.Second},
		"pause":     {func(_ *World, server *Node, _ net.Conn) { server.Pause(2 * time.Second) }, nil, 2 * time.Second},
		"deadline":  {func(_ *World, server *Node, _ net.Conn) { server.Pause(time.Minute) }, os.ErrDeadlineExceeded, 10 * time.Second},
		"kill":      {func(_ *World, server *Node, _ net.Conn) { server.Kill(5 * time.Second) }, syscall.ECONNRESET, 5 * time.Second},
		"close":     {func(_ *World, _ *Node, c net.Conn) { _ = c.Close() }, net.ErrClosed, 0},
	} {
		run(t, 1, func(w *World, n *Node) error {
			server, conn := echoServer(w, n)
			c.fault(w, server, conn)
			_ = conn.SetDeadline(n.Now().Add(10 * time.Second))
			_, _ = conn.Write([]byte("x"))
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, c.want) || (w.Now()-c.after).Abs() > 110*time.Millisecond {
				return fmt.Errorf("%s: got %w at %v", name, err, w.Now())
			}
			return nil
		})
	}
}

func TestKilledTasksNeverRunAndUnwindAtTheEnd(t *testing.T) {
	goroutines := runtime.NumGoroutine()
	var ticks, unwound int
	w := run(t, 1, func(w *World, n *Node) error {
		victim := w.NewNode("victim")
		victim.Go("tick", func() {
			defer func() { unwound++ }()
			defer func() { _ = victim.Bucket().Create("posthumous", nil) }()
			for ; ; ticks++ {
				victim.Sleep(time.Second)
			}
		})
		n.Sleep(3500 * time.Millisecond)
		victim.Kill(0)
		n.Sleep(time.Minute)
		if unwound > 0 {
			return errors.New("a killed task ran its deferred calls")
		}
		return nil
	})
	if left := must(w.Bucket.Objects.List("", "")); ticks != 3 || unwound != 1 || left != nil || runtime.NumGoroutine() > goroutines+1 {
		t.Fatalf("%d ticks, %d unwound, objects %v, %d goroutines", ticks, unwound, left, runtime.NumGoroutine())
	}
}

func TestPanicsAndHangsSayWhere(t *testing.T) {
	for want, task := range map[string]func(*Node){
		"task culprit of main panicked: boom": func(*Node) { panic("boom") },
		"main/culprit: world/world_test.go":   func(n *Node) { env.WaitAny(n, env.Forever) },
		"still running after 1m0s": func(n *Node) {
			for {
				n.Sleep(time.Second)
			}
		},
	} {
		err := New(1, Options{TimeLimit: time.Minute}).Run(func(n *Node) error {
			var tasks env.Group
			tasks.Go(n, "culprit", func() { task(n) })
			tasks.Wait(n)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "world_test.go") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAFailedWriteMayLandNowLaterOrNever(t *testing.T) {
	outcomes := map[[2]bool]bool{}
	run(t, 1, func(w *World, n *Node) error {
		w.Bucket.ErrorRate = 1
		for i := range 50 {
			name := fmt.Sprint(i)
			if err := n.Bucket().Create(name, nil); !errors.Is(err, ErrBucketUnavailable) {
				return fmt.Errorf("got %w", err)
			}
			_, atOnce := w.Bucket.Objects.Get(name)
			n.Sleep(2 * time.Second)
			_, later := w.Bucket.Objects.Get(name)
			outcomes[[2]bool{atOnce == nil, later == nil}] = true
		}
		return nil
	})
	if len(outcomes) != 3 {
		t.Fatalf("outcomes: %v", outcomes)
	}
}

func TestAnOpenFileGrows(t *testing.T) {
	run(t, 1, func(w *World, n *Node) error {
		w.Files.Append("/in/a/b.json", []byte("one"))
		file := must(n.Files().Open("/in/a/b.json"))
		w.Files.Append("/in/a/b.json", []byte("two"))
		p := make([]byte, 10)
		read, err := file.ReadAt(p, 2)
		if listed := must(n.Files().List("/in/")); string(p[:read]) != "etwo" || !errors.Is(err, io.EOF) || len(listed) != 1 || listed[0].Path != "a/b.json" || listed[0].Size != 6 {
			return fmt.Errorf("read %q, %w; listed %v", p[:read], err, listed)
		}
		return nil
	})
}
