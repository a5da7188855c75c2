// Package blackhole is the sink that discards its input. Its job runs, but nothing is delivered.
package blackhole

import "github.com/freshet-db/freshet/db/connector"

// Definition describes the blackhole connector.
func Definition() connector.Definition {
	return connector.Definition{
		Name:  "blackhole",
		Reach: connector.Contained,
		Sink: &connector.SinkDefinition{
			Declare:    func(c connector.SinkConfig) (connector.SinkMode, []int) { return c.Mode, c.Key },
			UpsertHint: "Use type = 'upsert'",
			Discards:   true,
		},
	}
}
