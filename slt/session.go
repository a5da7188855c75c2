package slt

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// session is the state of one file's run.
type session struct {
	Options
	dialect     dialect
	database    string
	connections map[string]*pgconn.PgConn
	substitute  bool
	// unreachable is set once a connection could not be made, which ends the file.
	unreachable bool
	result      Result
}

// RunFile runs a file in a new database of the given name, which must need no quoting.
func RunFile(o Options, path, database string) Result {
	if o.Sleep == nil {
		o.Sleep = time.Sleep
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &session{Options: o, dialect: dialectOf(path), database: database, connections: map[string]*pgconn.PgConn{}}
	s.result.Path = path
	if err := s.runInNewDatabase(path); err != nil {
		s.result.Failures = append(s.result.Failures, Failure{File: path, Reason: err.Error()})
	}
	return s.result
}

func (s *session) runInNewDatabase(path string) error {
	records, err := Load(path)
	if err != nil {
		return err
	}
	if s.Start != nil {
		url, stop, err := s.Start()
		if err != nil {
			return fmt.Errorf("start a server: %w", err)
		}
		defer stop()
		s.URL = url
	}
	if err := s.execOnce("CREATE DATABASE " + s.database); err != nil {
		return fmt.Errorf("create the database: %w", err)
	}
	s.runRecords(records)
	for _, name := range slices.Sorted(maps.Keys(s.connections)) {
		s.disconnect(s.connections[name])
	}
	if err := s.execOnce("DROP DATABASE " + s.database); err != nil {
		return fmt.Errorf("drop the database: %w", err)
	}
	return nil
}

func (s *session) runRecords(records []Record) {
	for _, r := range records {
		switch {
		case s.dialect.skips(r):
		case r.Kind == Halt:
			return
		case r.Kind == Sleep:
			s.Sleep(r.Wait)
		case r.Kind == Substitution:
			s.substitute = r.On
		default:
			failure := s.judge(r)
			if failure == nil {
				continue
			}
			failure.File, failure.Line, failure.SQL = r.File, r.Line, r.SQL
			s.result.Failures = append(s.result.Failures, *failure)
			if !s.KeepGoing || s.unreachable {
				return
			}
		}
	}
}

// judge runs a record, whose outcome is reversed if it is a known failure.
func (s *session) judge(r Record) *Failure {
	listed := s.Known.find(r.File, r.Line, s.Views)
	if listed == nil {
		return s.retry(r)
	}
	s.result.Excused++
	// The rest of the file relies on this statement having had no effect.
	if r.Kind == MustFail && !isQuery(r.SQL) {
		return nil
	}
	if s.retry(r) == nil && !listed.either {
		return &Failure{Reason: "the record passes, but is listed as a known failure"}
	}
	return nil
}

func (s *session) retry(r Record) *Failure {
	s.result.Records++
	failure := s.attempt(r)
	for attempt := 1; failure != nil && attempt < r.Attempts; attempt++ {
		s.Sleep(r.Wait)
		failure = s.attempt(r)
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
		r.SQL = r.Substituted(s.database, s.Now())
	}
	got, err := s.exec(conn, r.SQL)
	answer := Answer{Err: err}
	if err == nil {
		answer = Answer{OIDs: got.oids, Rows: got.rows, Count: got.count}
	} else if !conn.IsClosed() {
		answer.Code = sqlState(err)
	}
	switch failure := s.dialect.judge(r, answer); {
	case failure != nil:
		return failure
	case r.Kind == MustFail && s.Wording && !strings.Contains(err.Error(), strings.TrimPrefix(strings.Join(r.Expected, " "), "not supported: ")):
		return &Failure{Reason: "another error", Expected: r.Expected, Got: []string{err.Error()}}
	case r.Kind == Query && s.Views:
		return s.checkAsView(conn, r, len(got.oids), s.dialect.table(got, r.Types))
	}
	return nil
}

// connection returns the named connection, opening it if it is new or was lost.
func (s *session) connection(name string) (*pgconn.PgConn, error) {
	if conn := s.connections[name]; conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	conn, err := s.connect(s.database)
	if err != nil {
		return nil, err
	}
	s.connections[name] = conn
	if s.dialect == risingWave {
		_, err = s.exec(conn, "SET implicit_flush = true")
	}
	return conn, err
}
