package fuzz

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/compute"
	"github.com/freshet-db/freshet/db/env"
	cluster "github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/storage"
)

// statementTimeout turns a view that never catches up into a finding.
const statementTimeout = "SET statement_timeout = '30s'"

// sizes make a few rows enough to split chunks and to evict state. Zero is the default.
type sizes struct {
	chunkRows              int
	stateBytes, cacheBytes int64
}

// session is a connection on which each query is planned once.
type session struct {
	conn     *pgconn.PgConn
	config   *pgconn.Config
	prepared map[string]string
}

func connect(config *pgconn.Config) (*session, error) {
	conn, err := pgconn.ConnectConfig(context.Background(), config)
	return &session{conn, config, map[string]string{}}, err
}

func (s *session) close() { _ = s.conn.Close(context.Background()) } // it is gone either way

// exec runs statements in one message.
func (s *session) exec(statements ...string) error {
	script := strings.Join(statements, "; ")
	if err := s.conn.Exec(context.Background(), script).Close(); err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}
	return nil
}

// ask runs statements apart from each other, without waiting between them. Its error is the connection's.
func (s *session) ask(statements []string) ([]Answer, error) {
	pipeline := s.conn.StartPipeline(context.Background())
	names := make([]string, len(statements))
	for i, statement := range statements {
		names[i] = s.prepared[statement]
		if names[i] == "" {
			names[i] = rand.Text()
			pipeline.SendPrepare(names[i], statement, nil)
		}
		pipeline.SendQueryPrepared(names[i], nil, nil, nil)
		pipeline.SendPipelineSync()
	}
	err := pipeline.Flush()
	answers := make([]Answer, len(statements))
	for i := 0; i < len(statements) && err == nil; {
		var result any
		result, err = pipeline.GetResults()
		switch r := result.(type) {
		case *pgconn.StatementDescription:
			if err == nil {
				s.prepared[statements[i]] = names[i]
			}
		case *pgconn.ResultReader:
			answers[i], err = readAnswer(r)
		case *pgconn.PipelineSync:
			i++
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !s.conn.IsClosed() {
			answers[i] = Answer{Code: refusal.Code, Message: refusal.Message}
			err = nil
		}
	}
	return answers, errors.Join(err, pipeline.Close())
}

// run runs one statement by the simple protocol. Its error is the connection's.
func (s *session) run(statement string) (a Answer, err error) {
	results := s.conn.Exec(context.Background(), statement)
	for results.NextResult() {
		a, _ = readAnswer(results.ResultReader()) // Close returns the error too
	}
	err = results.Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !s.conn.IsClosed() {
		return Answer{Code: refusal.Code, Message: refusal.Message}, nil
	}
	return a, err
}

// firstUserOID stands for every declared type, since each server numbers those in its own way.
const firstUserOID = 16384

func readAnswer(r *pgconn.ResultReader) (a Answer, err error) {
	for _, field := range r.FieldDescriptions() {
		a.Types = append(a.Types, min(field.DataTypeOID, firstUserOID))
	}
	for r.NextRow() {
		row := make([]Value, len(a.Types))
		for i, raw := range r.Values() {
			row[i] = Value{string(raw), raw == nil}
		}
		a.Rows = append(a.Rows, row)
	}
	tag, err := r.Close()
	a.Tag = tag.String()
	return a, err
}

// startFreshet runs a cluster of its own on a free loopback port, with its bucket in memory.
func startFreshet(sizes sizes) (s *session, stop func(), err error) {
	e := env.Real(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	scarce := compute.Options{StateBytes: sizes.stateBytes}
	if sizes.stateBytes != 0 {
		// A few dozen rows then make operators flush early, and backfills defer rows.
		scarce.UnflushedBytes, scarce.CheckpointBytes = 4<<10, 256
	}
	running, err := process.Start(e, cluster.Config{
		Roles: cluster.AllRoles, Bucket: storage.NewMemoryBucket(), Cores: 2, ChunkRows: sizes.chunkRows,
		Store: storage.Options{CacheBytes: sizes.cacheBytes}, Compute: scarce,
	}, "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	config, err := pgconn.ParseConfig("postgres://root@" + running.SQLAddress + "/" + catalog.DefaultDatabase + "?sslmode=disable")
	if err == nil {
		s, err = connect(config)
	}
	if err != nil {
		running.Stop()
		return nil, nil, err
	}
	return s, func() {
		s.close()
		running.Stop()
	}, nil
}

// openPostgres connects to a new database that sorts and folds text as Freshet does.
func openPostgres(url string) (s *session, drop func() error, err error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, nil, err
	}
	owner, err := connect(config.Copy())
	if err != nil {
		return nil, nil, err
	}
	config.Database = "freshet_fuzz_" + strings.ToLower(rand.Text())
	const options = " TEMPLATE template0 ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C.UTF-8'"
	if err := owner.exec("CREATE DATABASE " + config.Database + options); err != nil {
		owner.close()
		return nil, nil, err
	}
	dropDatabase := func() error {
		defer owner.close()
		return owner.exec("DROP DATABASE " + config.Database + " WITH (FORCE)")
	}
	s, err = connect(config)
	if err != nil {
		return nil, nil, errors.Join(err, dropDatabase())
	}
	return s, func() error {
		s.close()
		return dropDatabase()
	}, nil
}
