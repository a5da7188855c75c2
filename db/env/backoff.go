package env

import "time"

const (
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// Backoff returns how long to wait after a number of failures in a row. It doubles, with jitter.
func Backoff(e Env, failures int) time.Duration {
	ceiling := min(firstBackoff<<min(failures, 16), maxBackoff)
	return ceiling/2 + time.Duration(e.Random()%uint64(ceiling/2))
}

// Retry calls attempt until it succeeds or the token fires, with a Backoff between calls. It logs each
// failure, with what as the description of the work.
func Retry(e Env, cancel *Cancel, what string, attempt func() error) error {
	for failures := 0; ; failures++ {
		err := attempt()
		if err == nil {
			return nil
		}
		if cancel.Err() == nil {
			e.Log().Warn("retrying", "what", what, "error", err)
		}
		if err := Pause(e, cancel, Backoff(e, failures)); err != nil {
			return err
		}
	}
}
