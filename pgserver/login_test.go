package pgserver_test

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/pgserver"
)

// movingListener makes its clients seem to be on another machine once far is set.
type movingListener struct {
	net.Listener
	far *atomic.Bool
}

func (l movingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil && l.far.Load() {
		return farConn{conn}, nil
	}
	return conn, err
}

type farConn struct{ net.Conn }

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func startMoving(t *testing.T, options pgserver.Options) (s *server, far *atomic.Bool) {
	far = new(atomic.Bool)
	return startWith(t, options, func(l net.Listener) net.Listener { return movingListener{l, far} }), far
}

func (s *server) as(user string) *client {
	c, err := s.dial(user, "dev")
	check(s.t, err)
	return c
}

func TestWhoGetsIn(t *testing.T) {
	s, far := startMoving(t, pgserver.Options{})
	s.connect().do(`CREATE USER ann PASSWORD 'żółw'; CREATE USER bob; CREATE ROLE team PASSWORD 'x';
		CREATE USER old PASSWORD 'x' VALID UNTIL '2001-01-01'`)
	s.connect().do(`CREATE DATABASE closed; REVOKE CONNECT ON DATABASE closed FROM PUBLIC`)
	const admitted = "<nil>"
	for _, c := range []struct{ user, path, near, far string }{
		{"root", "dev", admitted, "28P01"},
		{"bob", "dev", admitted, "28P01"},
		{"nobody:x", "dev", "28000", "28P01"},
		{"ann:%C5%BC%C3%B3%C5%82w", "dev", admitted, admitted},
		{"ann:wrong", "dev", "28P01", "28P01"},
		{"ann:wrong", "missing", "28P01", "28P01"},
		{"ann", "dev", "28P01", "28P01"},
		{"team:x", "dev", "28000", "28000"},
		{"old:x", "dev", "28P01", "28P01"},
		{"bob", "closed", "42501", "28P01"},
		{"bob", "dev?role=root", "42501", "28P01"},
		{"bob", "dev?session_authorization=root", "42501", "28P01"},
	} {
		for i, want := range []string{c.near, c.far} {
			far.Store(i == 1)
			if _, err := s.dial(c.user, c.path); code(err) != want {
				t.Errorf("%s to %s, far=%v: got %v, want %s", c.user, c.path, far.Load(), err, want)
			}
		}
	}
}

func TestRemoteClientsMustUseTLSIfThereIsAny(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	s, far := startMoving(t, pgserver.Options{TLS: &tls.Config{Certificates: issuer.TLS.Certificates}})
	root, err := s.dial("root", "dev?sslmode=disable")
	check(t, err)
	root.do(`CREATE USER ann PASSWORD 'wren'`)
	far.Store(true)
	_, err = s.dial("ann:wren", "dev?sslmode=disable")
	equal(t, code(err), "28000")
	ann, err := s.dial("ann:wren", "dev?sslmode=verify-full&sslrootcert="+authority)
	check(t, err)
	equal(t, ann.ask(`SELECT current_user, length(repeat('x', 100000))`), "ann|100000")
}

func TestAClientThatDoesNotLogInIsDropped(t *testing.T) {
	s, _ := startMoving(t, pgserver.Options{LoginTimeout: 10 * time.Millisecond})
	for _, sent := range []string{"", "\x00\x00\x00\x40\x00\x03\x00\x00user"} {
		conn, err := net.Dial("tcp", s.address)
		check(t, err)
		check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, _ = io.WriteString(conn, sent) // it may have been dropped already
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Errorf("still connected after %q", sent)
		}
		check(t, conn.Close())
	}
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	s, _ := startMoving(t, pgserver.Options{MaxConnections: 1})
	first, err := s.dial("root", "dev?sslmode=disable")
	check(t, err)
	_, err = s.dial("root", "dev?sslmode=disable")
	equal(t, code(err), "53300")
	equal(t, first.ask(`SELECT 1`), "1")
}

func TestARevocationReachesOpenSessions(t *testing.T) {
	s := start(t)
	root := s.connect()
	root.do(`CREATE TABLE t (a int); CREATE USER ann; GRANT SELECT ON t TO ann`)
	ann := s.as("ann")
	ann.do(`BEGIN`)
	equal(t, ann.ask(`SELECT count(*) FROM t WHERE a > $1`, 0), "0")
	root.do(`REVOKE SELECT ON t FROM ann`)
	equal(t, code(ann.try(`SELECT count(*) FROM t WHERE a > $1`, 0)), "42501")
	ann.do(`ROLLBACK`)
	root.do(`DROP USER ann; CREATE USER ann SUPERUSER`)
	equal(t, code(ann.try(`SELECT 1`)), "28000")
}

func TestAnErrorQuotesNoRowThatTheUserCannotRead(t *testing.T) {
	s := start(t)
	root := s.connect()
	root.do(`CREATE TABLE t (a int NOT NULL, b text); INSERT INTO t VALUES (1, 'private'); CREATE USER ann; GRANT UPDATE ON t TO ann`)
	for _, c := range []*client{root, s.as("ann")} {
		e, _ := errors.AsType[*pgconn.PgError](c.try(`UPDATE t SET a = NULL`))
		equal(t, e.Code, "23502")
		equal(t, strings.Contains(e.Detail, "private"), c == root)
	}
}

func TestSessionsAreTheirUsersOwn(t *testing.T) {
	s := start(t)
	root := s.connect()
	root.do(`CREATE USER bob; CREATE USER ann; GRANT root TO bob; ALTER USER ann PASSWORD 'wren'`)
	ann, bob, other := s.as("ann:wren"), s.as("bob"), s.as("bob")
	other.do(`SELECT 'mine'`)
	const queries = `SELECT a.query, s.query FROM pg_stat_activity a JOIN freshet.sessions s USING (pid) WHERE pid = $1`
	equal(t, ann.ask(queries, other.PgConn().PID()), "<insufficient privilege>|<insufficient privilege>")
	equal(t, bob.ask(queries, other.PgConn().PID()), "SELECT 'mine'|SELECT 'mine'")
	if shown := bob.ask(queries, root.PgConn().PID()); strings.Contains(shown, "wren") || !strings.Contains(shown, "PASSWORD [hidden]") {
		t.Errorf("root's statement shows as %s", shown)
	}
	equal(t, code(ann.try(`SELECT pg_cancel_backend($1)`, other.PgConn().PID())), "42501")
	equal(t, code(bob.try(`SELECT pg_terminate_backend($1)`, root.PgConn().PID())), "42501")
	equal(t, bob.ask(`SELECT pg_terminate_backend($1)`, other.PgConn().PID()), "t")
}

// Whether a secret suits an option says something of its value.
func TestSecretIsRefusedBeforeItIsTried(t *testing.T) {
	c := connectOutside(t)
	c.do(`CREATE SECRET token WITH (backend = 'meta') AS 'wren'; CREATE USER ann; GRANT CREATE ON SCHEMA public TO ann`)
	const guess = `CREATE TABLE guess (n int) WITH (connector = 'datagen', fields.n.min = SECRET token)`
	equal(t, code(c.try(guess)), "22023")
	c.do(`SET ROLE ann`)
	equal(t, code(c.try(guess)), "42501")
}
