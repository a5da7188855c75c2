package rpc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"
)

func versionBytes(version uint32) []byte { return binary.BigEndian.AppendUint32(nil, version) }

func TestAServerOfAnotherVersionIsSentNoMessage(t *testing.T) {
	for _, version := range []uint32{unversioned, Version + 1} {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		t.Cleanup(func() { _ = listener.Close() })
		conn := must(echo.Dial(echoEndpoint(t), listener.Addr().String()))
		conn.Send(&note{Text: "hello"})
		server := must(listener.Accept())
		t.Cleanup(func() { _ = server.Close() })
		must(server.Write(versionBytes(version)))

		_, err := conn.Receive()
		if mismatch, ok := errors.AsType[*VersionError](err); !ok || mismatch.PeerVersion != version {
			t.Errorf("version %d: the connection ended with %v", version, err)
		}
		if sent, _ := io.ReadAll(server); !bytes.Equal(sent, versionBytes(Version)) {
			t.Errorf("version %d: the client sent %q", version, sent)
		}
	}
}

func TestAClientOfAnotherVersionIsToldOursAndDropped(t *testing.T) {
	client := must(net.Dial("tcp", echoEndpoint(t).Address()))
	t.Cleanup(func() { _ = client.Close() })
	must(client.Write(versionBytes(Version + 1)))
	if reply, _ := io.ReadAll(client); !bytes.Equal(reply, versionBytes(Version)) {
		t.Errorf("the server sent %q", reply)
	}
}
