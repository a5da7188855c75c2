package protocol

import "github.com/freshet-db/freshet/db/catalog"

// Activity is what one SQL session is doing. Times that do not apply are 0.
type Activity struct {
	ProcessID                 uint32
	User, Database            catalog.ID
	Application, State, Query string

	ConnectedMicros, TransactionMicros, QueryMicros, StateMicros int64
}

// Interrupt cancels the statement of a SQL session, or ends the session.
type Interrupt struct {
	ProcessID uint32
	Terminate bool
}
