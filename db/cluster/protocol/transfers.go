package protocol

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Transfers lists all that a compute node is to run couriers for from now on.
type Transfers struct{ IDs []catalog.ID }

// ErrSuperseded tells a courier that another has moved its transfer, or that it was dropped.
var ErrSuperseded = sqlerr.New(sqlerr.SerializationFailure, "another courier has taken over")
