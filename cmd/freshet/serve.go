package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/freshet-db/freshet/db/connector/live"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/webhook"
	"github.com/freshet-db/freshet/db/node/httpserver"
	"github.com/freshet-db/freshet/db/node/machine"
	"github.com/freshet-db/freshet/pgserver/process"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/cloud"
	"github.com/freshet-db/freshet/storage/diskcache"
)

const (
	defaultHTTPAddress = "127.0.0.1:5691"
	minSizeBytes       = 64 << 20
	maxSizeBytes       = 1 << 50
)

// serve runs a process until SIGTERM or SIGINT. A second signal ends it at once, which loses nothing.
func serve(f *serverFlags) error {
	memory, err := parseSize("--memory", f.memory)
	if err != nil {
		return err
	}
	if f.config.Cores < 0 {
		return errors.New("--parallelism must be positive")
	}
	f.config.MemoryBytes = memory
	defer machine.TuneHeap(f.config.MemoryBytes)()

	bucket, release, err := openStore(f.store, len(f.config.Roles) > 1)
	if err != nil {
		return err
	}
	defer release()
	f.config.Bucket, f.config.Version, f.config.Usage = bucket, version, machine.NewUsageMeter()

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	e := env.Real(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	keys, err := f.keys()
	if err != nil {
		return err
	}
	f.config.Outside = live.Outside(keys)
	if err := f.secure(e); err != nil {
		return err
	}
	if f.cacheDir != "" {
		capacity, err := parseSize("--cache-size", f.cacheSize)
		if err != nil {
			return err
		}
		cache, err := diskcache.Open(f.cacheDir, capacity, e.Log())
		if err != nil {
			return err
		}
		defer cache.Close()
		f.config.Store.Ranges = cache
	}
	running, err := process.Start(e, f.config, f.sqlAddress)
	if err != nil {
		return err
	}
	defer running.Stop()
	if f.httpAddress != "" {
		var routes []httpserver.Route
		if running.Frontend != nil {
			webhooks := &webhook.Handler{Frontend: running.Frontend, Log: e.Log()}
			routes = append(routes, httpserver.Route{Pattern: webhook.Route, Handler: webhooks})
		}
		stop, err := httpserver.Serve(f.httpAddress, f.config.TLS, running.Node, routes...)
		switch {
		case err == nil:
			defer stop()
		case f.httpAddress == defaultHTTPAddress:
			e.Log().Warn("serving no /healthz, /metrics or webhooks; choose an address with --http", "error", err)
		default:
			return err
		}
	}
	e.Log().Info("started", "roles", f.config.Roles, "store", f.store, "listen", running.SQLAddress+f.config.Address)

	failed := make(chan error, 1)
	go func() {
		cause, _ := running.Node.Failed.Wait(e, new(env.Cancel)) // that token never fires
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

func parseSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < minSizeBytes || size > maxSizeBytes {
		return 0, fmt.Errorf("%s %q must be a size of at least 64MiB, such as 2GiB", flag, text)
	}
	return int64(size), nil
}

// openStore opens a bucket. A process that is the whole cluster locks a directory, so that a
// second one is refused at once and does not depose it.
func openStore(location string, exclusive bool) (bucket storage.Bucket, release func(), err error) {
	release = func() {}
	if strings.Contains(location, "://") {
		bucket, err = cloud.Open(location, os.Getenv)
		return bucket, release, err
	}
	directory, err := storage.OpenDirectory(location)
	if err == nil && exclusive {
		release, err = directory.Lock()
	}
	return directory, release, err
}

// startEmbedded runs a throwaway server, in memory and on a free port.
func startEmbedded() (url string, stop func(), err error) {
	return process.StartScratch(version)
}
