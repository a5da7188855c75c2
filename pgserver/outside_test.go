package pgserver_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/live"
	"github.com/freshet-db/freshet/db/connector/pubnub"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/pgserver"
	"github.com/freshet-db/freshet/storage"
)

// noOrigin keeps every test away from the public PubNub service.
const noOrigin = "none"

func realOutside(keys secret.Keys) registry.ExternalClients {
	outside := registry.RealClients(keys)
	outside.Models = []connector.Definition{pubnub.Definition(func() string { return noOrigin })}
	return outside
}

// connectOutside starts a cluster that has a key and the real adapters.
func connectOutside(t *testing.T) *client {
	t.Parallel()
	return startOn(t, t.TempDir(), realOutside(secret.Fixed(live.NewKey()))).connect()
}

// startOn runs a cluster on a store until its stop is called.
func startOn(t *testing.T, store string, outside registry.ExternalClients) *server {
	return startConfigured(t, store, node.Config{Cores: 2, External: outside})
}

func testLog(t *testing.T) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
}

func startConfigured(t *testing.T, store string, config node.Config) *server {
	e := env.Real(testLog(t))
	config.Roles, config.Bucket = node.AllRoles, directory(t, store)
	n, err := node.Start(e, config)
	check(t, err)
	listener, err := e.Listen("127.0.0.1:0")
	check(t, err)
	var stop env.Cancel
	var serving env.Group
	serving.Go(e, "serve", func() {
		pgserver.Serve(e, &stop, listener, frontend.New(e, n.Cluster, frontend.Options{External: config.External}), pgserver.Options{})
	})
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	s := &server{t: t, ctx: ctx, address: listener.Addr().String(), stop: sync.OnceFunc(func() {
		cancel()
		stop.Fire(errors.New("the test is over"))
		serving.Wait(e)
		n.Stop()
	})}
	t.Cleanup(s.stop)
	return s
}

// await is eventually for a query that waits on an outside system. It says what it last got.
func (c *client) await(sql, want string) {
	c.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for got := c.ask(sql); got != want; got = c.ask(sql) {
		if time.Now().After(deadline) {
			c.t.Fatalf("%s: got %s, want %s", sql, got, want)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// refuses checks a statement's SQLSTATE, and that its message or hint names the cause.
func (c *client) refuses(sql, wantCode, cause string) {
	c.t.Helper()
	var out strings.Builder
	c.transcribe(&out, sql, true)
	if !strings.Contains(out.String(), "ERROR "+wantCode) || !strings.Contains(out.String(), cause) {
		c.t.Errorf("%s\ngot %s\nwant %s and %q", sql, &out, wantCode, cause)
	}
}

func directory(t *testing.T, path string) storage.Bucket {
	bucket, err := storage.OpenDirectory(path)
	check(t, err)
	return bucket
}
