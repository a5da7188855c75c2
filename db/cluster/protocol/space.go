package protocol

import (
	"errors"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/storage"
)

// ErrStoreFull refuses a change, which has had no effect.
var ErrStoreFull = sqlerr.New(sqlerr.DiskFull, "the store's disk has too little space left").
	WithHint("Free some space, or drop a table or view. Writing resumes by itself.")

// FinishUpload waits out any failure of the store but a full disk, which is ErrStoreFull.
func FinishUpload(e env.Env, cancel *env.Cancel, what string, upload *storage.Upload) error {
	full := false
	err := env.Retry(e, cancel, what, func() error {
		err := upload.Finish()
		full = errors.Is(err, storage.ErrFull)
		if full {
			return nil
		}
		return err
	})
	if full {
		e.Probe("upload.store_full")
		return ErrStoreFull
	}
	return err
}
