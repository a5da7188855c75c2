// Package live holds the thin adapters to real outside systems. Their libraries own goroutines and
// timers, so the simulator puts models in their place.
package live

import (
	"context"
	"os"
	"time"

	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/connector/secret"
	"github.com/freshet-db/freshet/db/env"
)

// Outside returns the real outside world.
func Outside(keys secret.Keys) registry.Outside {
	return registry.Outside{
		Keys:         keys,
		Kafka:        dialKafka,
		Get:          get,
		S3:           openBucket,
		PubNubOrigin: os.Getenv("FRESHET_PUBNUB_ORIGIN"),
		Producer:     dialProducer,
		Postgres:     connectPostgres,
	}
}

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
