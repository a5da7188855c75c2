// Package table declares the sinks that write INTO a table of this cluster. Package deliver does the
// writing, since the rows commit together with the sink's progress.
package table

import (
	"slices"

	"github.com/freshet-db/freshet/db/connector"
)

// Definition describes the connector of a sink INTO a table.
func Definition() connector.Definition {
	return connector.Definition{
		Name:  "table",
		Reach: connector.Contained,
		Sink: &connector.SinkDefinition{
			Declare:    declare,
			UpsertHint: "Write the whole primary key of a table that is not APPEND ONLY",
			IntoTable:  true,
		},
	}
}

// declare gives the sink the table's own key. A sink that does not write that key can only append.
func declare(c connector.SinkConfig) (connector.SinkMode, []int) {
	tableKey := c.Relation.Delivery.Key
	if c.Key != nil && !slices.Equal(sorted(c.Key), sorted(tableKey)) {
		c.Options.Refuse(connector.KeyOption, "the columns that go into the table's primary key")
	}
	if tableKey == nil {
		return connector.AppendOnly, nil
	}
	return c.Mode, tableKey
}

func sorted(columns []int) []int { return slices.Sorted(slices.Values(columns)) }
