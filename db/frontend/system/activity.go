package system

import (
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/types"
)

var pgStatActivity = declare(12222, resolve.PgCatalog, "pg_stat_activity", `
	datid oid, datname name, pid int4, leader_pid int4 = null, usesysid oid, usename name, application_name text,
	client_addr text = null, client_hostname text = null, client_port int4 = null, backend_start timestamptz, xact_start timestamptz,
	query_start timestamptz, state_change timestamptz, wait_event_type text = null, wait_event text = null, state text,
	backend_xid oid = null, backend_xmin oid = null, query_id int8 = null, query text, backend_type text = client backend`,
	func(c *Context, emit emitter) {
		for _, a := range c.Session.Activities() {
			database := null
			if d := c.Catalog.Database(a.Database); d != nil {
				database = text(d.Name)
			}
			emit(row{
				{"datid", integer(a.Database)},
				{"datname", database},
				{"pid", integer(a.ProcessID)},
				{"usesysid", integer(a.User)},
				{"usename", text(c.userName(a.User))},
				{"application_name", text(a.Application)},
				{"backend_start", integerOrNull(a.ConnectedMicros)},
				{"xact_start", integerOrNull(a.TransactionMicros)},
				{"query_start", integerOrNull(a.QueryMicros)},
				{"state_change", integerOrNull(a.StateMicros)},
				{"state", text(a.State)},
				{"query", c.queryOf(a)},
			})
		}
	})

func interruptSession(terminate bool) function {
	return func(c *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
		if !c.Rights.Super {
			if found, err := c.checkMayInterrupt(uint32(args[0].Int)); err != nil || !found {
				return no, err
			}
		}
		found, err := c.Session.Interrupt(protocol.Interrupt{ProcessID: uint32(args[0].Int), Terminate: terminate})
		return boolean(found), err
	}
}
