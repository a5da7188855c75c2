package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	parallelism  = 2
	startTimeout = 30 * time.Second
)

// withServer starts a new Freshet on an empty store, declares the sources, calls use, and then
// kills the server. It returns the ended process's state.
func (w *workspace) withServer(ctx context.Context, use func(*pgconn.PgConn) error) (*os.ProcessState, error) {
	address, err := freeAddress(w.listen)
	if err != nil {
		return nil, err
	}
	store, err := os.MkdirTemp(w.scratch, "store-")
	if err != nil {
		return nil, err
	}
	var log bytes.Buffer
	server := exec.Command(w.freshet, "start", "--store", store, "--listen", address, "--http", "", "--memory", w.memory)
	if w.bucket != "" {
		server.Args = append(server.Args, "--store", w.bucket+"/"+filepath.Base(store), "--cache-dir", store)
	}
	if w.oneCore {
		server = exec.Command("taskset", append([]string{"--cpu-list", "0"}, server.Args...)...)
	}
	server.Stderr = &log
	if err := server.Start(); err != nil {
		return nil, fmt.Errorf("%w (build the server with make, or name it with --freshet)", err)
	}
	ended := make(chan struct{})
	go func() {
		_ = server.Wait() // It is killed below. If it ends earlier, its log says why.
		close(ended)
	}()
	err = w.session(ctx, address, ended, use)
	_ = server.Process.Kill() // This fails only if it has ended already.
	<-ended
	if err != nil {
		err = fmt.Errorf("%w\nthe server's log:\n%s", err, log.String())
	}
	return server.ProcessState, errors.Join(err, os.RemoveAll(store))
}

// freeAddress makes sure that nothing else listens there, and resolves port 0.
func freeAddress(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// session connects, declares the sources, and calls use.
func (w *workspace) session(ctx context.Context, address string, ended <-chan struct{}, use func(*pgconn.PgConn) error) error {
	conn, err := awaitServer(ctx, address, ended)
	if err != nil {
		return err
	}
	actors := parallelism
	if w.oneCore {
		actors = 1
	}
	err = execute(ctx, conn, fmt.Sprintf("SET streaming_parallelism = %d", actors))
	if err == nil {
		err = execute(ctx, conn, sourceStatements(w.data)...)
	}
	if err == nil {
		err = use(conn)
	}
	return errors.Join(err, conn.Close(ctx))
}

// awaitServer connects once the server is up. It gives up if ended is closed; that may be nil.
func awaitServer(ctx context.Context, address string, ended <-chan struct{}) (*pgconn.PgConn, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, "postgres://root@"+address+"/dev?sslmode=disable")
		if err == nil {
			return conn, nil
		}
		select {
		case <-ended:
			return nil, errors.New("the server ended as it started")
		case <-ctx.Done():
			return nil, err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func execute(ctx context.Context, conn *pgconn.PgConn, statements ...string) error {
	for _, statement := range statements {
		if err := conn.Exec(ctx, statement).Close(); err != nil {
			return fmt.Errorf("%w, in:\n%s", err, statement)
		}
	}
	return nil
}
