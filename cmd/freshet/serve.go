package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/webhook"
	"github.com/freshet-db/freshet/db/node/httpserver"
	"github.com/freshet-db/freshet/db/node/machine"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/storage"
)

// serve runs a process until SIGTERM or SIGINT. A second signal ends it at once, which loses nothing.
// The log goes to standard error. Only a standalone process writes to out, to tell its user how to connect.
func serve(f *serverFlags, out io.Writer) error {
	memory, err := parseSize("--memory", f.memory)
	if err != nil {
		return err
	}
	if f.config.Cores < 0 {
		return errors.New("--parallelism must be positive")
	}
	f.config.MemoryBytes = memory
	defer machine.TuneHeap(f.config.MemoryBytes)()

	bucket, release, err := openServerStore(f.store, f.standalone())
	if err != nil {
		return err
	}
	defer release()
	directory, onDisk := bucket.(*storage.Directory)
	if onDisk {
		defer machine.AllowForSyncs(directory.Syncs)()
	}
	f.config.Meta.Metered = !onDisk
	f.config.Bucket = bucket
	f.config.RemoteBucket = isURL(f.store)
	f.config.Version = version
	f.config.Usage = machine.NewUsageMeter()

	// A signal that comes during start-up waits here, so that the process still stops cleanly.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	// Go would otherwise end the process for writing to an out whose reader has gone.
	signal.Ignore(syscall.SIGPIPE)

	e := env.Real(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	keyFile, err := f.keyFilePath()
	if err != nil {
		return err
	}
	f.config.External = registry.RealClients(f.secretKeys(keyFile, out))
	if err := f.secure(e); err != nil {
		return err
	}
	closeCache, err := f.openCache(e)
	if err != nil {
		return err
	}
	defer closeCache()

	running, err := process.Start(e, f.config, f.sqlAddress)
	if err != nil {
		return err
	}
	defer running.Stop()
	httpAddress, stopHTTP, err := f.serveHTTP(e, running)
	if err != nil {
		return err
	}
	defer stopHTTP()

	// Only one of the two addresses is set: a frontend's is for clients, and another role's for its peers.
	e.Log().Info("started", "roles", f.config.Roles, "store", f.store, "listen", running.SQLAddress+f.config.Address)
	if f.standalone() {
		greet(out, greeting{
			sqlAddress:   running.SQLAddress,
			httpAddress:  httpAddress,
			tls:          f.config.TLS != nil,
			rootPassword: os.Getenv(rootPasswordVariable) != "",
			store:        f.store,
			keyFile:      keyFile,
			keyFileFound: exists(keyFile),
		})
	}
	return awaitStop(e, running, signals)
}

// serveHTTP starts the HTTP server and returns its address, which is empty if there is none.
func (f *serverFlags) serveHTTP(e env.Env, running *process.Process) (address string, stop func(), err error) {
	if f.httpAddress == "" {
		return "", func() {}, nil
	}
	var routes []httpserver.Route
	if running.Frontend != nil {
		webhooks := &webhook.Handler{Receiver: running.Webhooks, Log: e.Log()}
		routes = append(routes, httpserver.Route{Pattern: webhook.Route, Handler: webhooks})
	}
	address, stop, err = httpserver.Serve(f.httpAddress, f.config.TLS, running.Node, routes...)
	if err != nil && f.httpAddress == defaultHTTPAddress {
		// A second server on this machine should start with no more than another --listen.
		e.Log().Warn("serving no /healthz, /metrics or webhooks; choose an address with --http", "error", err)
		return "", func() {}, nil
	}
	return address, stop, err
}

// awaitStop returns nil after a signal, or else the reason why the process cannot go on.
func awaitStop(e env.Env, running *process.Process, signals <-chan os.Signal) error {
	failed := make(chan error, 1)
	go func() {
		cause, _ := running.Node.Failed.Wait(e, new(env.Cancel)) // Nothing fires this token, so the wait cannot fail.
		failed <- cause
	}()
	select {
	case <-signals:
		signal.Reset()
		e.Log().Info("stopping")
		return nil
	case cause := <-failed:
		return cause
	}
}

const (
	minSizeBytes = 64 << 20
	maxSizeBytes = 1 << 50
)

// parseSize reads the value of a flag such as --memory.
func parseSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < minSizeBytes || size > maxSizeBytes {
		return 0, fmt.Errorf("%s %q must be a size of at least 64MiB, such as 2GiB", flag, text)
	}
	return int64(size), nil
}
