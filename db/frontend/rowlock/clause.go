package rowlock

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// ErrSkipped tells a statement to run again, now passing over some more rows that others have locked.
var ErrSkipped = errors.New("a row is locked, and is to be skipped")

// Policy is what a statement does about a row that another transaction has locked.
type Policy uint8

// The policies.
const (
	Wait Policy = iota
	NoWait
	SkipLocked
)

// Clause is FOR UPDATE, or one of its kin, on one table.
type Clause struct {
	Table  *catalog.Relation
	Mode   protocol.LockMode
	Policy Policy

	// rows has the keys that the present run is to lock.
	rows []uint64
	// taken has the keys that others were found to hold, unless they hold allTaken.
	taken    map[uint64]bool
	allTaken bool
}

// Skips reports whether the row with a key is to be passed over.
func (c *Clause) Skips(key uint64) bool { return c.allTaken || c.taken[key] }

// Add has the next Take lock the row with a key.
func (c *Clause) Add(key uint64) { c.rows = append(c.rows, key) }

// wanted returns the lock on the clause's rows, and then the one on its table.
func (c *Clause) wanted() []protocol.Wanted {
	slices.Sort(c.rows)
	c.rows = slices.Compact(c.rows)
	rows := protocol.Wanted{
		Space:   protocol.LockSpace{Of: c.Table.ID},
		Mode:    c.Mode,
		Keys:    c.rows,
		Guarded: true,
		NoWait:  c.Policy != Wait,
	}
	table := protocol.WantTable(c.Table.ID, protocol.RowShare)
	if len(c.rows) == 0 {
		return []protocol.Wanted{table}
	}
	return []protocol.Wanted{rows, table}
}

// refused returns what the statement does about rows that it would not wait for.
func (c *Clause) refused(busy *protocol.Busy) error {
	if c.Policy == NoWait {
		return sqlerr.New(sqlerr.LockNotAvailable, "could not obtain lock on row in relation %q", c.Table.Name)
	}
	if c.taken == nil {
		c.taken = map[uint64]bool{}
	}
	for _, key := range busy.Keys {
		c.taken[key] = true
	}
	c.allTaken = c.allTaken || busy.All
	return ErrSkipped
}

// BeginRun gives a run its clauses, which keep what earlier runs have learned of others' locks.
func (s *Statement) BeginRun(clauses []*Clause) {
	for i, earlier := range s.clauses[:min(len(s.clauses), len(clauses))] {
		if c := clauses[i]; c.Table.ID == earlier.Table.ID {
			c.taken = earlier.taken
			c.allTaken = earlier.allTaken
		}
	}
	s.clauses = clauses
}

// HasClauses reports whether the statement locks rows that it only reads.
func (s *Statement) HasClauses() bool { return len(s.clauses) > 0 }
