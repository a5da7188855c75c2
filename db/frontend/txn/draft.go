package txn

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Draft is the DDL that a transaction has run and not yet committed. The zero value is empty.
//
// It keeps the catalog that its last statement made, and the committed one under that. Their difference
// is the transaction's change, which is made again on each later catalog that the transaction meets.
type Draft struct {
	edits []draftEdit
	// unwritten lists the tables whose rows the DDL relies on, as they were then.
	unwritten []catalog.LastWrite
	// rebased is the last edit's result on the committed catalog whose version is rebasedOn, or nil.
	rebased   *catalog.Catalog
	rebasedOn uint64
}

// Edit is what one DDL statement adds to a draft.
type Edit struct {
	// Committed is the catalog that the statement ran on, Before is that with the draft so far, and After
	// has the statement's change too.
	Committed, Before, After *catalog.Catalog
	Jobs                     []client.Job
	Effects                  []Effect
	// Rewritten is set if the statement has given a table's rows a new shape.
	Rewritten *Rewritten
}

// An Effect is work outside the cluster that a new relation needs, and that waits for COMMIT.
type Effect struct {
	Relation catalog.ID
	Run      func() error
}

type draftEdit struct {
	Edit
	// writes are the transaction's as they were before, in the shapes that their tables had.
	writes    []buffered
	rewritten []*Rewritten
}

// DraftMark is a moment in a draft, for a rollback to return to.
type DraftMark struct{ edits, unwritten int }

// Empty reports whether the transaction has run no DDL.
func (d *Draft) Empty() bool { return len(d.edits) == 0 }

// Has reports whether the catalog that the draft has made has a relation that matches.
func (d *Draft) Has(matches func(*catalog.Relation) bool) bool {
	return !d.Empty() && slices.ContainsFunc(d.edits[len(d.edits)-1].After.Relations, matches)
}

// Mark returns the present moment.
func (d *Draft) Mark() DraftMark { return DraftMark{len(d.edits), len(d.unwritten)} }

// On returns a committed catalog as the transaction sees it. It fails with 40001 if that catalog has a change
// that conflicts with the draft.
func (d *Draft) On(committed *catalog.Catalog) (*catalog.Catalog, error) {
	if d.Empty() {
		return committed, nil
	}
	last := d.edits[len(d.edits)-1]
	if committed.Version <= last.Committed.Version {
		return last.After, nil
	}
	if d.rebased == nil || d.rebasedOn != committed.Version {
		rebased, contested := catalog.Rebase(last.Committed, last.After, committed)
		if rebased == nil {
			return nil, sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent DDL").
				WithDetail("Another transaction's change to do with %q committed first.", contested).
				WithHint("Run the transaction again.")
		}
		d.rebased, d.rebasedOn = rebased, committed.Version
	}
	return d.rebased, nil
}

// Jobs returns the last plan that the draft has given each relation of a catalog.
func (d *Draft) Jobs(c *catalog.Catalog) (jobs []client.Job) {
	for _, edit := range d.edits {
		for _, job := range edit.Jobs {
			jobs = slices.DeleteFunc(jobs, func(earlier client.Job) bool { return earlier.ID == job.ID })
			if c.Relation(job.ID) != nil {
				jobs = append(jobs, client.Job{ID: job.ID, Plan: job.Plan})
			}
		}
	}
	return jobs
}

// Effects returns the effects of the relations that the draft has not dropped again.
func (d *Draft) Effects() (effects []Effect) {
	for _, edit := range d.edits {
		effects = append(effects, edit.Effects...)
	}
	return slices.DeleteFunc(effects, func(e Effect) bool { return d.edits[len(d.edits)-1].After.Relation(e.Relation) == nil })
}

// RequireUnwritten has the commit fail if a table has been written since a write that the transaction saw.
func (d *Draft) RequireUnwritten(seen catalog.LastWrite) {
	if !slices.Contains(d.unwritten, seen) {
		d.unwritten = append(d.unwritten, seen)
	}
}

// Unwritten returns what RequireUnwritten has been given.
func (d *Draft) Unwritten() []catalog.LastWrite { return slices.Clone(d.unwritten) }

// keptShare is the part of a piece that an edit may keep in memory, by way of the writes that it would return to.
const keptShare = 64

// Define adds a DDL statement to the transaction. The buffered rows take their tables' new shapes.
func (t *Transaction) Define(edit Edit, dropped []catalog.ID) error {
	t.Writes.Follow(edit.Before, nil)
	if edit.Rewritten != nil { // its rows have the earlier writes in them
		dropped = append(slices.Clip(dropped), edit.Rewritten.Table.ID)
	}
	if err := t.Writes.checkCanFollow(edit.After, dropped); err != nil {
		return err
	}
	if t.Writes.Space.Reaches(keptShare * t.Writes.cost) {
		if err := t.Writes.spill(); err != nil {
			return err
		}
	}
	kept := draftEdit{Edit: edit, writes: t.Writes.writes, rewritten: t.Writes.rewritten}
	kept.Jobs = slices.Clone(edit.Jobs)
	for i := range kept.Jobs {
		kept.Jobs[i].Rows = nil
	}
	t.Draft.edits = append(t.Draft.edits, kept)
	t.Draft.rebased = nil
	// The statement has checked the rows that are left, where Follow would judge all that were ever written.
	unfit := t.Writes.unfit
	t.Writes.Follow(edit.After, dropped)
	t.Writes.unfit = unfit
	if edit.Rewritten != nil {
		t.Writes.rewrite(edit.Rewritten)
	}
	for _, job := range edit.Jobs {
		// Nobody else can write to a table that is new, so its first rows need no guard.
		rows := slices.Clone(job.Rows)
		for i := range rows {
			rows[i].Guarded = false
		}
		if err := t.Writes.Add(rows); err != nil {
			return err
		}
	}
	return nil
}

// Undefine takes back the DDL since a mark. The caller then truncates the writes to that moment.
func (t *Transaction) Undefine(to DraftMark) {
	d := &t.Draft
	d.unwritten = d.unwritten[:to.unwritten]
	if to.edits == len(d.edits) {
		return
	}
	t.Writes.rewritten = d.edits[to.edits].rewritten
	t.Writes.writes = d.edits[to.edits].writes
	for _, table := range t.Writes.overlaid() {
		t.Writes.discardOverlay(table)
	}
	d.edits = slices.Delete(d.edits, to.edits, len(d.edits))
	d.rebased = nil
	if n := len(t.snapshots); n > 0 {
		t.Writes.Follow(t.snapshots[n-1].Catalog(), nil)
	}
}

// checkCanFollow refuses a catalog in which buffered rows would mean something else than they did.
func (b *WriteBuffer) checkCanFollow(c *catalog.Catalog, dropped []catalog.ID) error {
	for _, w := range b.writes {
		table := c.Relation(w.Table.ID)
		if table == nil || table == w.Table || !w.HasRows() || slices.Contains(dropped, table.ID) || takesRowsOf(table, w.Table) {
			continue
		}
		return sqlerr.New(sqlerr.ActiveTransaction,
			"cannot change the conflict action of %q in a transaction that has written to it", table.Name).
			WithHint("Alter the table first, or commit first.")
	}
	return nil
}

func takesRowsOf(table, old *catalog.Relation) bool {
	return table.Conflict.Action == old.Conflict.Action &&
		slices.Equal(table.Conflict.VersionColumns, old.Conflict.VersionColumns) &&
		keepsShape(table, old)
}

// keepsShape reports whether an old version's rows are those of a table, but for the columns that it has gained.
func keepsShape(table, old *catalog.Relation) bool {
	sameValues := func(a, b catalog.Column) bool { return a.Type.SameValues(b.Type) }
	return slices.Equal(table.Layout.Key, old.Layout.Key) &&
		len(table.Columns) >= len(old.Columns) &&
		slices.EqualFunc(table.Columns[:len(old.Columns)], old.Columns, sameValues)
}
