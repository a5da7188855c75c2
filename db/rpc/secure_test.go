package rpc

import (
	"log/slog"
	"testing"

	"github.com/freshet-db/freshet/db/env"
)

func TestOnlyHoldersOfTheSameKeyConverse(t *testing.T) {
	endpoint := func(key string) *Endpoint {
		e := env.Real(slog.New(slog.DiscardHandler))
		if key != "" {
			e = must(Secure(e, []byte(key)))
		}
		return echoEndpointOn(t, e)
	}
	for _, keys := range [][2]string{{"one", "one"}, {"one", "two"}, {"", "one"}, {"one", ""}} {
		conn := must(echo.Dial(endpoint(keys[0]), endpoint(keys[1]).Address()))
		conn.Send(&note{Text: "hello"})
		if _, err := conn.Receive(); (err == nil) != (keys[0] == keys[1]) {
			t.Errorf("with the keys %q: %v", keys, err)
		}
	}
}
