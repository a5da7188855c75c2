package dml

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/frontend/foreignkey"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// Foreign keys are upheld once a statement's own writes are in the transaction. Each check and each action is
// then a small statement of its own, which takes all the keys of one constraint at once. The writes of an
// action join the end of the queue. If any step fails, the statement does, and its transaction takes all of it back.

// maxUpdateCascades ends ON UPDATE CASCADE in a cycle of keys that would exchange their values for ever.
const maxUpdateCascades = 10_000

var errEndlessCascade = sqlerr.New(sqlerr.StatementTooComplex, "ON UPDATE CASCADE was applied more than %d times in one statement", maxUpdateCascades)

// enforcer upholds the foreign keys for one statement.
type enforcer struct {
	writer *Writer
	space  *spill.Space
	// catalog is the one that the statement ran on.
	catalog *catalog.Catalog
	// queue has the changes that have yet to be looked at.
	queue          []*txn.RowChanges
	updateCascades int
}

// enforce runs the checks and actions that follow from what a statement has left in its scope.
func (wr *Writer) enforce(ran *scope.Scope) error {
	e := &enforcer{writer: wr, space: ran.Space(), catalog: ran.Catalog, queue: ran.RowChanges}
	for len(e.queue) > 0 {
		changes := e.queue[0]
		e.queue = e.queue[1:]
		for _, ref := range e.catalog.ReferencesTo(changes.Table) {
			if err := e.asParent(ref, changes); err != nil {
				return err
			}
		}
		for _, ref := range e.catalog.ReferencesFrom(changes.Table) {
			if err := e.asChild(ref, changes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *enforcer) asChild(ref catalog.Reference, changes *txn.RowChanges) error {
	check := txn.Check{Kind: txn.HasParent, Constraint: ref.ID, Table: ref.From.ID, Deferral: ref.Deferral}
	gain := func(before, after *types.Chunk) error {
		return check.Keys.Add(e.space, foreignkey.Gained(ref.ForeignKey, before, after))
	}
	err := changes.Inserted.Each(func(c *types.Chunk) error { return gain(nil, c) })
	if err := cmp.Or(err, changes.Before.EachWith(changes.After, gain)); err != nil {
		return err
	}
	return e.checkOrDefer(check)
}

// loss is the keys that a parent's rows have lost in one way. now has their new keys, unless they were deleted.
type loss struct {
	action   catalog.ReferentialAction
	old, now spill.List
}

func (l loss) isDeletion() bool { return l.now.Len() == 0 }

func (e *enforcer) asParent(ref catalog.Reference, changes *txn.RowChanges) error {
	deleted, updated := loss{action: ref.OnDelete}, loss{action: ref.OnUpdate}
	if changes.Truncated {
		deleted.action = catalog.Restrict
	}
	keep := func(keys *spill.List, c *types.Chunk, rows []int32) error {
		return keys.Add(e.space, c.Project(ref.ParentColumns).Take(rows))
	}
	err := changes.Deleted.Each(func(c *types.Chunk) error { return keep(&deleted.old, c, foreignkey.Lost(ref.ForeignKey, c, nil)) })
	if err != nil {
		return err
	}
	err = changes.Before.EachWith(changes.After, func(before, after *types.Chunk) error {
		rows := foreignkey.Lost(ref.ForeignKey, before, after)
		return cmp.Or(keep(&updated.old, before, rows), keep(&updated.now, after, rows))
	})
	if err != nil {
		return err
	}
	if err := e.act(ref, deleted); err != nil {
		return err
	}
	return e.act(ref, updated)
}

// act does what a foreign key says about some keys that its parent has lost.
func (e *enforcer) act(ref catalog.Reference, lost loss) error {
	check := txn.Check{Kind: txn.HasNoChild, Constraint: ref.ID, Table: ref.To.ID, Keys: lost.old}
	switch {
	case lost.old.Len() == 0:
		return nil
	case lost.action == catalog.NoAction:
		check.Deferral = ref.Deferral
		return e.checkOrDefer(check)
	case lost.action == catalog.Cascade && !lost.isDeletion():
		e.updateCascades++
		if e.updateCascades > maxUpdateCascades {
			return errEndlessCascade
		}
	}
	changes, err := e.writer.withLink(check, func(sc *scope.Scope, link *foreignkey.Link) (effect, error) {
		return changeChildren(sc, link, lost)
	})
	e.queue = append(e.queue, changes...)
	if err != nil || lost.action != catalog.SetDefault {
		return err
	}
	return e.checkOrDefer(check) // the default may be a key that has just been lost
}

// changeChildren works out what an action other than NO ACTION does to the child. Each set of keys finds the
// children as they were before any, so that none follows two changes of a key.
func changeChildren(sc *scope.Scope, link *foreignkey.Link, lost loss) (effect, error) {
	if lost.action == catalog.Restrict {
		return effect{}, link.Parent.InSets(sc.Space(), lost.old, nil, link.RequireNoChildren)
	}
	write := &bind.Write{Kind: bind.Update, Table: link.From}
	if lost.action == catalog.Cascade && lost.isDeletion() {
		write.Kind = bind.Delete
	}
	m, err := newMutation(sc, link.Read.Ctx, write)
	if err != nil {
		return effect{}, err
	}
	m.read = link.Read
	// successors has the new key for each of the present set's.
	var successors *types.Chunk
	added := func(chunk int, rows []int32) error {
		if lost.isDeletion() {
			return nil
		}
		now, err := lost.now.At(chunk)
		if err == nil {
			successors = appendRows(successors, now, rows)
		}
		return err
	}
	err = link.Parent.InSets(sc.Space(), lost.old, added, func(keys *foreignkey.Keys) error {
		defer func() { successors = nil }()
		if err := link.Withdraw(keys); err != nil {
			return err
		}
		if write.Kind == bind.Delete {
			return link.Child.EachRowWith(keys, func(rows *types.Chunk, _ []int32) error { return m.apply(rows) })
		}
		return m.assignChildren(link, lost, keys, successors)
	})
	if err != nil {
		return effect{}, redactRow(sc, link.From, err)
	}
	err = redactRow(sc, link.From, m.checkKeys())
	return m.effect(), err
}

func (m *mutation) assignChildren(link *foreignkey.Link, lost loss, keys *foreignkey.Keys, successors *types.Chunk) error {
	assignment, err := link.Assignment(lost.action, lost.isDeletion())
	if err != nil {
		return err
	}
	return link.Child.EachRowWith(keys, func(rows *types.Chunk, numbers []int32) error {
		input := rows
		if successors != nil {
			input = sideBySide(rows, successors.Take(numbers))
		}
		updated, err := assignment.Eval(m.ctx, input)
		if err != nil {
			return err
		}
		return m.apply(sideBySide(rows, updated))
	})
}

func sideBySide(left, right *types.Chunk) *types.Chunk {
	return &types.Chunk{Rows: left.Rows, Columns: slices.Concat(left.Columns, right.Columns)}
}

// appendRows adds some rows of one chunk to another, which may be nil.
func appendRows(to, from *types.Chunk, rows []int32) *types.Chunk {
	if to == nil {
		return from.Take(rows)
	}
	for _, row := range rows {
		to.AppendFrom(types.Insert, from, int(row))
	}
	return to
}

// checkOrDefer runs a check, or leaves it with the transaction.
func (e *enforcer) checkOrDefer(check txn.Check) error {
	switch deferred := &e.writer.caller.Txn.Deferred; {
	case check.Keys.Len() == 0:
		return nil
	case deferred.Defers(check.Constraint, check.Deferral):
		return deferred.Add(e.space, check)
	}
	return e.writer.checkReferences(check)
}

// checkReferences runs a check of a foreign key.
func (wr *Writer) checkReferences(check txn.Check) error {
	_, err := wr.withLink(check, func(sc *scope.Scope, link *foreignkey.Link) (effect, error) {
		if check.Kind == txn.HasParent {
			return effect{}, link.Child.InSets(sc.Space(), check.Keys, nil, link.RequireParents)
		}
		return effect{}, link.Parent.InSets(sc.Space(), check.Keys, nil, func(keys *foreignkey.Keys) error {
			gone, err := link.WithoutParents(keys)
			if err != nil {
				return err
			}
			return link.RequireNoChildren(gone)
		})
	})
	return err
}

// withLink runs one step for the foreign key of a check, unless that has been dropped. It adds the step's writes
// and its guard to the transaction, and returns the changes that other foreign keys must hear of.
func (wr *Writer) withLink(check txn.Check, step func(*scope.Scope, *foreignkey.Link) (effect, error)) ([]*txn.RowChanges, error) {
	var link *foreignkey.Link
	var guard foreignkey.Guard
	ran, err := wr.lockAndBuffer(func(sc *scope.Scope) (e effect, err error) {
		link = nil
		ref, found := findReference(sc.Catalog, check)
		if !found {
			return effect{}, nil
		}
		link, err = foreignkey.Open(sc, ref)
		if err != nil {
			return effect{}, err
		}
		e, err = step(sc, link)
		e.basis = link.Read.From
		if err == nil {
			guard, err = link.Guard()
			e.skipped = append(e.skipped, guard.Locks...)
		}
		return e, err
	})
	if err != nil || link == nil {
		return nil, err
	}
	guarding := client.Write{Table: link.From, Marks: guard.Marks}
	for _, keys := range guard.Unmarked {
		guarding.Reads = append(guarding.Reads, ran.RowLocks.ReadOf(keys, link.Read.From.ReadAt()))
	}
	return ran.RowChanges, wr.caller.Txn.Buffer([]client.Write{guarding}, nil)
}

func findReference(c *catalog.Catalog, check txn.Check) (ref catalog.Reference, found bool) {
	table := c.Relation(check.Table)
	if table == nil {
		return ref, false
	}
	candidates := c.ReferencesFrom(table)
	if check.Kind == txn.HasNoChild {
		candidates = c.ReferencesTo(table)
	}
	if i := slices.IndexFunc(candidates, func(ref catalog.Reference) bool { return ref.ID == check.Constraint }); i >= 0 {
		return candidates[i], true
	}
	return ref, false
}
