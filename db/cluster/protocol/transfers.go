package protocol

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Transfers lists the sinks, CDC sources and mirrors that a compute node is to work for from now on.
type Transfers struct{ IDs []catalog.ID }

// ErrSuperseded tells a sink writer or a CDC reader that another has moved its progress, or that
// its relation was dropped.
var ErrSuperseded = sqlerr.New(sqlerr.SerializationFailure, "another worker has taken over")
