package pgserver_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/pgserver"
	"github.com/freshet-db/freshet/storage"
)

// recital is a client that says its piece and hangs up, and keeps what it is told.
type recital struct {
	io.Reader
	mu    sync.Mutex
	heard bytes.Buffer
	over  chan struct{}
	once  sync.Once
}

var loopback = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

func (r *recital) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heard.Write(p)
}

func (r *recital) Close() error {
	r.once.Do(func() { close(r.over) })
	return nil
}

func (*recital) LocalAddr() net.Addr              { return loopback }
func (*recital) RemoteAddr() net.Addr             { return loopback }
func (*recital) SetDeadline(time.Time) error      { return nil }
func (*recital) SetReadDeadline(time.Time) error  { return nil }
func (*recital) SetWriteDeadline(time.Time) error { return nil }

// stage is a listener with no socket.
type stage chan net.Conn

func (s stage) Accept() (net.Conn, error) {
	if conn, open := <-s; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (s stage) Close() error { close(s); return nil }
func (stage) Addr() net.Addr { return loopback }

// startStage serves a cluster that has no way to reach an outside system.
func startStage(f *testing.F) stage {
	e, s := env.Real(slog.New(slog.DiscardHandler)), make(stage)
	n, err := node.Start(e, node.Config{Roles: node.AllRoles, Bucket: storage.NewMemoryBucket(), MemoryBytes: 256 << 20})
	if err != nil {
		f.Fatal(err)
	}
	var stop env.Cancel
	var serving env.Group
	serving.Go(e, "serve", func() {
		pgserver.Serve(e, &stop, s, frontend.New(e, n.Cluster, frontend.Options{}), pgserver.Options{})
	})
	f.Cleanup(func() {
		stop.Fire(errors.New("the test is over"))
		serving.Wait(e)
		n.Stop()
	})
	return s
}

func (s stage) play(input []byte) []byte {
	r := &recital{Reader: bytes.NewReader(input), over: make(chan struct{})}
	s <- r
	<-r.over
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.heard.Bytes())
}

// messageBreak parts messages that lack their lengths, so that the fuzzer can resize one and keep the rest.
const messageBreak = "\xfe\xfe"

func withLength(dst, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(4+len(body))), body...)
}

func framed(startup, messages []byte) []byte {
	stream := withLength(nil, startup)
	for message := range bytes.SplitSeq(messages, []byte(messageBreak)) {
		if len(message) > 0 {
			stream = withLength(append(stream, message[0]), message[1:])
		}
	}
	return stream
}

func unframed(f *testing.F, messages ...pgproto3.FrontendMessage) (all []byte) {
	for _, message := range messages {
		encoded, err := message.Encode(nil)
		if err != nil {
			f.Fatal(err)
		}
		all = slices.Concat(all, encoded[:1], encoded[5:], []byte(messageBreak))
	}
	return all
}

// Whatever a client sends, it gets whole messages and no internal error, and the server lets it go.
func FuzzProtocol(f *testing.F) {
	type messages = []pgproto3.FrontendMessage
	query := func(sql string) *pgproto3.Query { return &pgproto3.Query{String: sql} }
	login, s := []byte("\x00\x03\x00\x00user\x00root\x00database\x00dev\x00\x00"), startStage(f)
	created := s.play(framed(login, unframed(f, query("CREATE TABLE t (a int PRIMARY KEY, b text[])"))))
	if !bytes.Contains(created, []byte("CREATE TABLE")) {
		f.Fatalf("the server answers %q", created)
	}
	for _, seed := range []messages{
		{query("BEGIN; DECLARE c CURSOR FOR SELECT * FROM t; FETCH 2 c; SAVEPOINT s"), query("SHOW TimeZone; ROLLBACK")},
		{
			&pgproto3.Parse{Name: "s", Query: "SELECT $1, $2::numeric, generate_series(1, 3)", ParameterOIDs: []uint32{23}},
			&pgproto3.Describe{ObjectType: 'S', Name: "s"},
			&pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s", ParameterFormatCodes: []int16{1, 0}, Parameters: [][]byte{{0, 0, 0, 1}, []byte("2.5")}, ResultFormatCodes: []int16{1}},
			&pgproto3.Describe{ObjectType: 'P', Name: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 2}, &pgproto3.Flush{}, &pgproto3.Execute{Portal: "p"},
			&pgproto3.Close{ObjectType: 'S', Name: "s"}, &pgproto3.Sync{}, &pgproto3.Terminate{},
		},
		{query("COPY t FROM STDIN (FORMAT csv)"), &pgproto3.CopyData{Data: []byte("1,{a}\n2,")}, &pgproto3.CopyDone{}, query("COPY t TO STDOUT (FORMAT binary)")},
		{&pgproto3.Parse{Query: "COPY t FROM STDIN"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.CopyFail{Message: "no"}, &pgproto3.Sync{}},
		{&pgproto3.FunctionCall{Function: 1}, &pgproto3.PasswordMessage{Password: "word"}},
	} {
		f.Add(login, unframed(f, seed...), []byte{})
	}
	f.Add([]byte("\x00\x03\x00\x02user\x00root\x00options\x00-c TimeZone=UTC --search-path=a\\ b\x00_pq_.x\x00y\x00\x00"), []byte{}, []byte("Q\x7f\xff\xff\xff"))
	f.Add([]byte("\x04\xd2\x16\x2e\x00\x00\x00\x01key!"), []byte{}, []byte{})
	f.Add([]byte("\x04\xd2\x16\x2f"), []byte{}, withLength(nil, login))

	f.Fuzz(func(t *testing.T, startup, messages, rest []byte) {
		heard := s.play(append(framed(startup, messages), rest...))
		if bytes.HasPrefix(startup, []byte("\x04\xd2")) { // a request for encryption is declined with a lone letter
			heard = bytes.TrimLeft(heard, "N")
		}
		for len(heard) > 0 {
			if len(heard) < 5 || int(binary.BigEndian.Uint32(heard[1:])) >= len(heard) {
				t.Fatalf("a message is cut short: %.100q", heard)
			}
			size := 1 + binary.BigEndian.Uint32(heard[1:])
			message, err := pgproto3.NewFrontend(bytes.NewReader(heard[:size]), nil).Receive()
			if refusal, ok := message.(*pgproto3.ErrorResponse); err != nil || ok && (refusal.Code == "XX000" || len(refusal.Code) != 5) {
				t.Fatalf("the server sent %q: %v", heard[:size], err)
			}
			heard = heard[size:]
		}
	})
}
