// Package invariant asserts what the code relies on and no input can break.
//
// Bad input is an error. A broken invariant is a bug, so it panics: a job, a query or a compaction
// then fails alone, and the simulator reports the seed.
package invariant

import "fmt"

// Check panics with the message unless the condition holds. It is cheap enough for hot paths.
// The message starts with the package's name and says what went wrong.
func Check(holds bool, message string) {
	if !holds {
		panic(message)
	}
}

// Failf panics with a formatted message. It serves failures that should show their values.
func Failf(format string, args ...any) {
	panic(fmt.Sprintf(format, args...))
}
