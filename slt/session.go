package slt

import (
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A session runs records in one database, on the connections that they name.
type session struct {
	options     Options
	dialect     dialect
	database    string
	connections map[string]*pgconn.PgConn
	// substitute is the state of `control substitution`.
	substitute bool
	// unreachable says that the last attempt could not connect, which ends the file.
	unreachable bool
}

func newSession(o Options, d dialect, database string) *session {
	return &session{options: o, dialect: d, database: database, connections: map[string]*pgconn.PgConn{}}
}

func (s *session) close() {
	for _, name := range slices.Sorted(maps.Keys(s.connections)) {
		s.options.disconnect(s.connections[name])
	}
}

// run returns nil if a record goes as written, in any of the attempts that it allows.
func (s *session) run(r Record) *Failure {
	if r.Kind == Sleep {
		s.options.Sleep(r.Wait)
		return nil
	}
	if r.Kind == Substitution {
		s.substitute = r.On
		return nil
	}
	failure := s.attempt(r)
	for attempt := 1; failure != nil && attempt < r.Attempts; attempt++ {
		s.options.Sleep(r.Wait)
		failure = s.attempt(r)
	}
	if failure != nil {
		failure.File = r.File
		failure.Line = r.Line
		failure.SQL = r.SQL
	}
	return failure
}

func (s *session) attempt(r Record) *Failure {
	conn, err := s.connection(r.Connection)
	s.unreachable = err != nil
	if s.unreachable {
		return &Failure{Reason: "cannot connect: " + err.Error()}
	}
	if s.substitute {
		r.SQL = r.Substituted(s.database, s.options.Now())
	}
	answer := s.options.exec(conn, r.SQL)
	failure := s.dialect.judge(r, answer)
	if failure == nil && r.Kind == MustFail && s.options.Wording {
		failure = checkWording(r, answer.Err)
	}
	if failure != nil {
		failure.answer = s.dialect.describeAnswer(r, answer)
		return failure
	}
	if r.Kind == Query && s.options.Views {
		return s.checkAsView(conn, r, answer)
	}
	return nil
}

// checkWording requires an error to contain the text that its record gives.
func checkWording(r Record, err error) *Failure {
	// That prefix only tells errorMatches to accept 0A000.
	expected := strings.TrimPrefix(strings.Join(r.Expected, " "), "not supported: ")
	if strings.Contains(err.Error(), expected) {
		return nil
	}
	return &Failure{Reason: "another error", Expected: r.Expected, Got: []string{err.Error()}}
}

// connection returns the named connection, opening it if it is new or was lost.
func (s *session) connection(name string) (*pgconn.PgConn, error) {
	if conn := s.connections[name]; conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	conn, err := s.options.connect(s.database)
	if err != nil {
		return nil, err
	}
	s.connections[name] = conn
	if s.dialect == risingWave {
		err = s.options.exec(conn, "SET implicit_flush = true; SET default_conflict_action = 'overwrite'").Err
	}
	return conn, err
}
