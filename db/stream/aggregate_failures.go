package stream

import (
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/opstate"
)

// appendFailure adds a call's failed result to a group's failures, which are stored so that their
// view errors can be taken back when the group next changes. Each is: call | SQLSTATE | message.
func appendFailure(failures []byte, call int, failure *sqlerr.Error) []byte {
	failures = opstate.AppendNumber(failures, int64(call))
	failures = opstate.AppendString(failures, []byte(failure.Code))
	return opstate.AppendString(failures, []byte(failure.Message))
}

// reportFailures changes the count of the view error of each of a group's failures.
func (a *aggregate) reportFailures(failures []byte, count int64) error {
	fields := opstate.FieldReader{Rest: failures}
	for len(fields.Rest) > 0 {
		call := fields.Number()
		code := fields.Bytes()
		message := fields.Bytes()
		if call < 0 || call >= int64(len(a.calls)) {
			fields.Fail()
		}
		if fields.Err == nil {
			failure := &sqlerr.Error{Code: sqlerr.Code(code), Message: string(message)}
			a.ctx.report(a.ctx.describeCall(a.ctx.node.Aggregate.Calls[call]), failure, count)
		}
	}
	return fields.Err
}
