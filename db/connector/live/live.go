// Package live holds what the connectors' adapters to real systems share: HTTP, TLS and contexts,
// and the file that has the keys for secrets.
//
// This package, and the live package of each connector, use goroutines, timers and the operating
// system. So the simulator never calls them.
package live

import (
	"context"
	"time"

	"github.com/freshet-db/freshet/db/env"
)

// Context returns a context that ends when the token fires or after a timeout, which may be env.Forever.
func Context(e env.Env, cancel *env.Cancel, timeout time.Duration) (ctx context.Context, release func()) {
	ctx, end := context.WithCancelCause(context.Background())
	var released env.Latch
	go func() {
		if env.WaitAny(e, timeout, cancel, &released) == env.TimedOut {
			end(context.DeadlineExceeded)
		} else {
			end(cancel.Err())
		}
	}()
	return ctx, func() { released.Set(struct{}{}) }
}
