package system

import (
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// Activity is what one of this frontend's sessions is doing. Times that do not apply are zero.
type Activity struct {
	ProcessID                 uint32
	Database                  catalog.ID
	Application, State, Query string

	Connected, TransactionStarted, QueryStarted, StateChanged time.Time
}

func instant(t time.Time) types.Datum {
	if t.IsZero() {
		return null
	}
	return integer(t.UnixMicro())
}

var pgStatActivity = declare(12222, pgCatalog, "pg_stat_activity", `
	datid oid, datname name, pid int4, leader_pid int4 = null, usesysid oid = 10, usename name = root, application_name text,
	client_addr text = null, client_hostname text = null, client_port int4 = null, backend_start timestamptz, xact_start timestamptz,
	query_start timestamptz, state_change timestamptz, wait_event_type text = null, wait_event text = null, state text,
	backend_xid oid = null, backend_xmin oid = null, query_id int8 = null, query text, backend_type text = client backend`,
	func(c *Context, emit emitter) {
		for _, a := range c.Session.Activities() {
			database := null
			if d := c.Catalog.Database(a.Database); d != nil {
				database = text(d.Name)
			}
			emit(integer(a.Database), database, integer(a.ProcessID), text(a.Application), instant(a.Connected), instant(a.TransactionStarted),
				instant(a.QueryStarted), instant(a.StateChanged), text(a.State), text(a.Query))
		}
	})

func interruptSession(terminate bool) function {
	return func(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
		return boolean(c.Session.Interrupt(uint32(args[0].Int), terminate)), nil
	}
}
