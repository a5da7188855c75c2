package dml

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/spill"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// CheckDeferred runs the checks that the transaction has put off until its commit.
func (wr *Writer) CheckDeferred() error {
	if err := wr.runChecks(wr.caller.Txn.Deferred.TakeAll()); err != nil {
		// The row that is in the way may not be durable yet, and the rollback will forget that.
		return cmp.Or(wr.caller.Locks.AwaitAdmitted(wr.caller.Cancel), err)
	}
	return nil
}

// runChecks runs the checks of each constraint together.
func (wr *Writer) runChecks(checks []txn.Check) (err error) {
	var distinct []txn.Check
	for _, check := range checks {
		i := slices.IndexFunc(distinct, func(other txn.Check) bool {
			return other.Kind == check.Kind && other.Constraint == check.Constraint && other.Table == check.Table
		})
		if i < 0 {
			i = len(distinct)
			distinct = append(distinct, check)
			distinct[i].Keys = spill.List{}
		}
		if err := distinct[i].Keys.Append(wr.caller.Txn.Writes.Space, check.Keys); err != nil {
			return err
		}
	}
	for _, check := range distinct {
		if check.Kind == txn.IsUnique {
			err = wr.caller.InLockingScope(false, func(sc *scope.Scope) error { return recheckUnique(sc, check.Constraint, check.Keys) })
		} else {
			err = wr.checkReferences(check)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recheckUnique fails if two rows still have one of some keys of a deferrable constraint. The transaction
// has claimed those keys, so nobody else can add a row with one. It first waits for any transaction that has
// deleted either row or given it another key.
func recheckUnique(sc *scope.Scope, id catalog.ID, keys spill.List) error {
	index := sc.Catalog.Relation(id)
	if index == nil {
		return nil
	}
	write := &bind.Write{Table: sc.Catalog.Relation(index.Index.Relation)}
	read, err := query.NewKeyLookup(sc, write)
	if err != nil {
		return err
	}
	check := uniqueCheck{mutation: &mutation{Write: write, scope: sc, ctx: read.Ctx, read: read}, index: index}
	var wanted *types.Chunk
	err = keys.Each(func(c *types.Chunk) error {
		for row := range c.Rows {
			wanted = appendRows(wanted, c, []int32{int32(row)})
		}
		if !sc.Space().Full(spill.Cost(wanted)) {
			return nil
		}
		defer func() { wanted = nil }()
		return check.refuseRepeated(wanted)
	})
	if err == nil && wanted != nil {
		err = check.refuseRepeated(wanted)
	}
	return redactRow(sc, write.Table, err)
}

// refuseRepeated fails if two rows have one of some keys.
func (u *uniqueCheck) refuseRepeated(wanted *types.Chunk) error {
	m := u.mutation
	var columns []int
	for _, key := range u.index.UniqueKey() {
		columns = append(columns, key.Index)
	}
	// met has the hash of the row that has been read with each key, or nothing.
	met := map[string][]uint64{}
	for row := range wanted.Rows {
		met[txn.UniqueKey(u.index, wanted, row)] = nil
	}
	return m.read.EachCandidate(m.Table, columns, wanted, func(rows *types.Chunk) error {
		keys := rows.Project(columns)
		for row, hash := range types.Hash(nil, txn.KeysOf(m.Table, rows).Columns, rows.Rows) {
			key := txn.UniqueKey(u.index, keys, row)
			earlier, isWanted := met[key]
			if !isWanted {
				continue
			}
			met[key] = append(earlier, hash)
			if earlier != nil {
				return cmp.Or(m.awaitHoldersOf(met[key]), u.violation(keys, row))
			}
		}
		return nil
	})
}

// SetConstraints runs SET CONSTRAINTS, and then the checks that it leaves no longer deferred.
func (wr *Writer) SetConstraints(n *pg.ConstraintsSetStmt, lone bool) error {
	if lone {
		wr.caller.Warn(sqlerr.New(sqlerr.NoActiveTransaction, "SET CONSTRAINTS can only be used in transaction blocks"))
	}
	deferred := &wr.caller.Txn.Deferred
	if len(n.Constraints) == 0 {
		deferred.SetAll(n.Deferred)
	}
	for _, name := range n.Constraints {
		err := wr.caller.InScope(func(sc *scope.Scope) error {
			ids, err := findDeferrable(sc, syntax.NameOf(name.GetRangeVar()), n.Deferred)
			deferred.Set(ids, n.Deferred)
			return err
		})
		if err != nil {
			return err
		}
	}
	return wr.runChecks(deferred.TakeDue())
}

// findDeferrable returns the deferrable constraints with a name, in the first schema that has any constraint
// with it. If they are to be deferred, it fails for one that cannot be.
func findDeferrable(sc *scope.Scope, name parse.Name, toDefer bool) (ids []catalog.ID, err error) {
	if err := sc.Names.CheckDatabase(name); err != nil {
		return nil, err
	}
	schemas := sc.Names.Path()
	if name.Schema != "" {
		schema, err := sc.Names.UserSchema(name.Schema)
		if err != nil {
			return nil, err
		}
		if err := sc.Check(schema.ID, catalog.Usage); err != nil {
			return nil, err
		}
		schemas = []*catalog.Schema{schema}
	}
	for _, schema := range schemas {
		ids, anyFixed := constraintsNamed(sc.Catalog, schema.ID, name.Name)
		if anyFixed && toDefer {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "constraint %q is not deferrable", name.Name)
		}
		if anyFixed || ids != nil {
			return ids, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "constraint %q does not exist", name.Name)
}

// constraintsNamed returns a schema's deferrable constraints with a name, and whether any other has that name.
func constraintsNamed(c *catalog.Catalog, schema catalog.ID, name string) (deferrable []catalog.ID, anyFixed bool) {
	note := func(id catalog.ID, deferral catalog.Deferral) {
		if deferral == catalog.NotDeferrable {
			anyFixed = true
		} else {
			deferrable = append(deferrable, id)
		}
	}
	for _, r := range c.Relations {
		switch i := r.FindForeignKey(name); {
		case r.Schema != schema:
		case i >= 0:
			note(r.ForeignKeys[i].ID, r.ForeignKeys[i].Deferral)
		case r.Index != nil && r.Index.Constraint && r.Name == name:
			note(r.ID, r.Index.Deferral)
		case r.Kind == catalog.Table && (r.FindCheck(name) >= 0 || r.PrimaryKeyName() == name):
			anyFixed = true
		}
	}
	return deferrable, anyFixed
}
