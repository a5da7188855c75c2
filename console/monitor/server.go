package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// sampleInterval is a little under the time between a console's readings.
	sampleInterval = 800 * time.Millisecond
	// readTimeout is how long a frontend may take over a snapshot before it is given up for lost.
	readTimeout = 10 * time.Second
	// applicationName marks the console's sessions.
	applicationName = "freshet console"
)

// A Server is a cluster that is reached through a frontend, with the user's own privileges.
// It connects when it is first read, and again after any failure.
type Server struct {
	config *pgconn.Config

	mu       sync.Mutex
	conn     *pgconn.PgConn
	previous *Snapshot
}

// NewServer takes a URL or connection string as libpq does.
func NewServer(url string) (*Server, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["application_name"] = applicationName
	config.RuntimeParams["timezone"] = "UTC"
	// Nothing that the console reads should wait for a job, or hurry one.
	config.RuntimeParams["visibility_mode"] = "checkpoint"
	return &Server{config: config}, nil
}

// String names the server without its password.
func (s *Server) String() string {
	return fmt.Sprintf("%s@%s/%s", s.config.User, net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port))), s.config.Database)
}

// Read implements Source.
func (s *Server) Read(ctx context.Context, want Want) (snapshot *Snapshot, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if s.conn == nil || s.conn.IsClosed() {
		s.conn, err = s.connect(ctx, s.config.Database)
		if err != nil {
			return nil, err
		}
	}
	var here []struct {
		Now      time.Time `sql:"now"`
		Database string    `sql:"current_database"`
	}
	rows, err := query(ctx, s.conn, "SELECT now(), current_database()")
	if err == nil {
		err = into(&here)(rows)
	}
	if err != nil {
		return nil, err
	}
	ask := func(q Query) (Rows, error) {
		return query(ctx, s.conn, "SELECT * FROM freshet."+q.Relation+" "+q.Clauses)
	}
	snapshot, err = Take(here[0].Now, here[0].Database, want, ask, s.previous, sampleInterval)
	if err == nil && s.conn.IsClosed() {
		return nil, errors.New("the connection was lost")
	} else if err == nil {
		s.previous = snapshot
	}
	return snapshot, err
}

// Execute runs a statement once, on a connection of its own.
func (s *Server) Execute(ctx context.Context, statement Statement) error {
	conn, err := s.connect(ctx, statement.Database)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	rows, err := query(ctx, conn, statement.SQL)
	if err == nil && statement.NoEffect != "" && (len(rows.Values) == 0 || string(rows.Values[0][0]) == "f") {
		return errors.New(statement.NoEffect)
	}
	return err
}

// Close ends the connection, once any Read has returned.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		hangUp(s.conn)
	}
}

func (s *Server) connect(ctx context.Context, database string) (*pgconn.PgConn, error) {
	config := s.config.Copy()
	config.Database = database
	conn, err := pgconn.ConnectConfig(ctx, config)
	return conn, rootCause(err)
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed whatever happens
}

func query(ctx context.Context, conn *pgconn.PgConn, sql string) (rows Rows, err error) {
	result := conn.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	return Rows{Columns: namesOf(result.FieldDescriptions), Values: result.Rows}, rootCause(result.Err)
}

func namesOf(fields []pgconn.FieldDescription) (names []string) {
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

// rootCause picks the cause out of the driver's report of all that it tried.
func rootCause(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal
	} else if network, ok := errors.AsType[*net.OpError](err); ok {
		return network
	}
	return err
}
