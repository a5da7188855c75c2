package txn

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// RowChanges is what one write has done to the rows of a table that is part of a foreign key. All rows are whole.
type RowChanges struct {
	Table             *catalog.Relation
	Inserted, Deleted spill.List
	// Each row of Before has become the one in the same place of After.
	Before, After spill.List
	// Truncated says that the table's children lose all their rows too.
	Truncated bool
}

// CheckKind is what a Check makes sure of.
type CheckKind uint8

// The kinds.
const (
	// HasParent is for the keys that rows of a child have got.
	HasParent CheckKind = iota
	// HasNoChild is for the keys that rows of a parent have lost.
	HasNoChild
	// IsUnique is for the keys that more than one row had in a deferrable unique index.
	IsUnique
)

// A Check is some keys that a constraint has yet to be checked for.
type Check struct {
	Kind CheckKind
	// Constraint is a foreign key or a unique index, and Table the table whose rows have changed.
	Constraint, Table catalog.ID
	Deferral          catalog.Deferral
	Keys              spill.List
}

// Deferred is the checks that a transaction has put off, and what SET CONSTRAINTS has asked of it. The zero value
// is empty. A copy stays as it was, for a savepoint to return to.
type Deferred struct {
	checks []Check
	// cost is that of the keys that they have in memory.
	cost int
	// all, if set, says whether to defer the constraints that named does not have.
	all   *bool
	named map[catalog.ID]bool
}

// Defers reports whether a constraint's checks wait at present.
func (d *Deferred) Defers(constraint catalog.ID, deferral catalog.Deferral) bool {
	switch deferred, isNamed := d.named[constraint]; {
	case deferral == catalog.NotDeferrable:
		return false
	case isNamed:
		return deferred
	case d.all != nil:
		return *d.all
	}
	return deferral == catalog.InitiallyDeferred
}

// Add puts a check off. Once a piece of keys is in memory, those of each further check go to disk.
func (d *Deferred) Add(space *spill.Space, check Check) error {
	for _, c := range check.Keys.Chunks {
		d.cost += spill.Cost(c)
	}
	if space.Full(d.cost) {
		if err := check.Keys.Spill(space); err != nil {
			return err
		}
	}
	d.checks = append(d.checks, check)
	return nil
}

// SetAll is SET CONSTRAINTS ALL.
func (d *Deferred) SetAll(deferred bool) { d.all, d.named = &deferred, nil }

// Set is SET CONSTRAINTS for some constraints.
func (d *Deferred) Set(constraints []catalog.ID, deferred bool) {
	named := map[catalog.ID]bool{}
	maps.Copy(named, d.named)
	for _, id := range constraints {
		named[id] = deferred
	}
	d.named = named
}

// TakeDue removes and returns the checks that are no longer deferred, oldest first.
func (d *Deferred) TakeDue() (due []Check) {
	var waiting []Check
	for _, check := range d.checks {
		if d.Defers(check.Constraint, check.Deferral) {
			waiting = append(waiting, check)
		} else {
			due = append(due, check)
		}
	}
	d.checks = waiting
	return due
}

// TakeAll removes and returns every check, oldest first.
func (d *Deferred) TakeAll() (all []Check) {
	all, d.checks = d.checks, nil
	return all
}

// CheckSettled refuses a command on a table whose changes have yet to be checked.
func (d *Deferred) CheckSettled(command string, table *catalog.Relation) error {
	if !slices.ContainsFunc(d.checks, func(check Check) bool { return check.Table == table.ID }) {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectInUse, "cannot %s %q because it has pending trigger events", command, table.Name).
		WithHint("SET CONSTRAINTS ALL IMMEDIATE runs the checks that have been deferred.")
}
