package rowstore

import (
	"errors"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// ErrHistoryGone is the error for a read at an epoch before a relation's creation, or before its retained
// history.
var ErrHistoryGone = sqlerr.New(sqlerr.SerializationFailure, "a relation cannot be read as of this transaction's snapshot").
	WithDetail("It was created after the snapshot was taken, or that part of its history is gone.").
	WithHint("Run the transaction again.")

// Read is Scan for a client's query: a failure of the store gets a SQLSTATE.
func (f *Format) Read(options ScanOptions) types.Reader { return clientScan{f.Scan(options)} }

type clientScan struct{ *Scanner }

func (s clientScan) Next() (*types.Chunk, error) {
	chunk, err := s.Scanner.Next()
	return chunk, ReadError(err)
}

// ReadError gives a failure of the store its SQLSTATE.
func ReadError(err error) error {
	_, coded := errors.AsType[*sqlerr.Error](err)
	switch {
	case err == nil || coded:
		return err
	case errors.Is(err, storage.ErrTooOld):
		return ErrHistoryGone
	case errors.Is(err, storage.ErrDamaged):
		return sqlerr.New(sqlerr.DataCorrupted, "%v", err)
	default:
		return sqlerr.New(sqlerr.IOError, "cannot read from the store: %v", err)
	}
}
