package harness

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
)

var (
	// ErrNotSent says that no frontend could be reached, so the statement had no effect.
	ErrNotSent = errors.New("no connection")
	// errNoAnswer says that the statement was sent, and may take effect at any later time.
	errNoAnswer = errors.New("no answer")
	// errDamageInjected excuses a report of damaged data.
	errDamageInjected = errors.New("after injected corruption")
)

// faultCodes are the SQLSTATEs with which a statement may fail because of a fault.
var faultCodes = []sqlerr.Code{
	sqlerr.SerializationFailure, sqlerr.StatementCompletionUnknown, sqlerr.IOError,
	sqlerr.QueryCanceled, sqlerr.AdminShutdown, sqlerr.CannotConnectNow, sqlerr.DiskFull,
}

// HasCode reports whether an error is from the server, with one of some SQLSTATEs.
func HasCode(err error, codes ...sqlerr.Code) bool {
	e, ok := errors.AsType[*sqlerr.Error](err)
	return ok && slices.Contains(codes, e.Code)
}

// CausedByFault reports whether an error is of a kind that injected faults may cause.
func CausedByFault(err error) bool {
	return errors.Is(err, ErrNotSent) || errors.Is(err, errNoAnswer) || errors.Is(err, errDamageInjected) ||
		HasCode(err, faultCodes...)
}

// InDoubt reports whether a change that failed with err may have taken effect, or may yet.
func InDoubt(err error) bool {
	return errors.Is(err, errNoAnswer) || HasCode(err, sqlerr.StatementCompletionUnknown)
}
