package rpc

import (
	"io"
	"log/slog"
	"math"
	"net"
	"testing"

	"github.com/freshet-db/freshet/db/env"
)

type note struct {
	Text  string
	Value float64
}

const echo Service[*note, *note] = "echo"

func echoEndpoint(t *testing.T) *Endpoint {
	return echoEndpointOn(t, env.Real(slog.New(slog.DiscardHandler)))
}

func echoEndpointOn(t *testing.T, e env.Env) *Endpoint {
	ep := must(NewEndpoint(e, "127.0.0.1:0"))
	t.Cleanup(ep.Close)
	echo.Handle(ep, func(c *Conn[*note, *note]) {
		defer c.Close()
		for message, err := c.Receive(); err == nil; message, err = c.Receive() {
			c.Send(message)
		}
	})
	return ep
}

func TestMessagesArriveInOrderAndByPointerWithinAProcess(t *testing.T) {
	server := echoEndpoint(t)
	for _, client := range []*Endpoint{server, echoEndpoint(t)} {
		conn := must(echo.Dial(client, server.Address()))
		sent := []*note{{"not UTF-8: \xff", math.Copysign(0, -1)}, {string(make([]byte, 1<<20)), 1}, {}}
		for _, message := range sent {
			conn.Send(message)
		}
		for i, want := range sent {
			got := must(conn.Receive())
			if *got != *want || math.Signbit(got.Value) != math.Signbit(want.Value) || (got == want) != (client == server) {
				t.Errorf("message %d changed, local=%v", i, conn.Local())
			}
		}
	}
}

func TestClosingAnEndpointEndsItsPeersConnections(t *testing.T) {
	server := echoEndpoint(t)
	conn := must(echo.Dial(echoEndpoint(t), server.Address()))
	server.Close()
	if _, err := conn.Receive(); err == nil {
		t.Fatal("received a message")
	}
}

func TestAClientOfAnotherProtocolIsDropped(t *testing.T) {
	raw := must(net.Dial("tcp", echoEndpoint(t).Address()))
	must(io.WriteString(raw, "GET / HTTP/1.1\r\n\r\n"))
	if reply, _ := io.ReadAll(raw); len(reply) > 0 {
		t.Fatalf("got %q", reply)
	}
}
