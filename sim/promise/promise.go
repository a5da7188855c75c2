// Package promise names the properties that the simulator checks. docs/simulator.md has the whole list.
package promise

import (
	"errors"
	"fmt"
)

// A Checker names one property that Freshet promises. A failure's message begins with that name, and errors.Is
// matches the failure to its checker.
type Checker string

// The checkers that several workloads share. One that a single workload uses is declared beside it.
const (
	// ViewEqualsQuery says that a view holds what its query returns at the same epoch.
	ViewEqualsQuery Checker = "view-equals-query"
	// AcknowledgedSurvives says that an acknowledged change stays, and that any other happens whole or not at all.
	AcknowledgedSurvives Checker = "acknowledged-survives"
	// ReadsAreCurrent says that a read sees everything that was acknowledged or read before it began.
	ReadsAreCurrent Checker = "reads-are-current"
	// NoLostUpdate says that concurrent updates of a row do not overwrite each other unseen.
	NoLostUpdate Checker = "no-lost-update"
	// SourcesCountOnce says that a job has taken a prefix of each split, and each message once.
	SourcesCountOnce Checker = "sources-count-once"
	// DeliveredOnce says that a sink's target gets each change once, in whole transactions.
	DeliveredOnce Checker = "delivered-once"
	// NothingVanishes says that a message which a job cannot take is in freshet.rejected_rows.
	NothingVanishes Checker = "nothing-vanishes"
	// Progress says that a cluster without faults answers and catches up.
	Progress Checker = "progress"
)

// Error returns the checker's name.
func (c Checker) Error() string { return string(c) }

// Violated returns a failure of the checker. The format may wrap errors with %w.
func (c Checker) Violated(format string, args ...any) error {
	return fmt.Errorf("%w: %w", c, fmt.Errorf(format, args...))
}

// ErrBehind marks a difference that the cluster may yet make up, such as unread lines of a file.
// A final check that fails with it is tried again, for a time.
var ErrBehind = errors.New("not caught up")
