package ddl

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/ddl/seqoption"
	"github.com/freshet-db/freshet/db/frontend/ddl/sqltext"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// linkSequences finishes any statement's change. It keeps true what ties sequences to tables: a column's default
// refers to its sequences by id, and an owned sequence follows its column.
func linkSequences(tx *catalogtxn.Txn, parsed parse.Statement) error {
	if n, ok := parsed.(*parse.CreateTable); ok {
		if err := addColumnSequences(tx, n); err != nil {
			return err
		}
	}
	for _, r := range tx.Relations() {
		var err error
		switch {
		case tx.Drops(r.ID):
		case r.Kind == catalog.Table:
			err = cmp.Or(resolveDefaults(tx, r), checkIdentities(tx, r), followColumns(tx, r))
		case r.Kind == catalog.Sequence:
			err = followSequence(tx, r)
		}
		if err != nil {
			return err
		}
	}
	return checkFeeders(tx)
}

// resolveDefaults looks up the sequences that a table's defaults name. They then outlast a rename, and do not
// depend on the writer's search path.
func resolveDefaults(tx *catalogtxn.Txn, table *catalog.Relation) (failure error) {
	sc := tx.Scope
	resolve := func(call *expr.Expr) *expr.Expr {
		if !catalog.IsSequenceCall(call) || !call.Args[0].IsCall("regclassin") || call.Args[0].Args[0].Op != expr.OpConst {
			return call
		}
		id, err := expr.Evaluate(sc.Evaluation(nil), call.Args[0])
		if err != nil || id.Null {
			failure = cmp.Or(failure, err)
			return call
		}
		sequence := sc.Names.RelationByID(catalog.ID(id.Int))
		if sequence == nil || sequence.Kind != catalog.Sequence {
			failure = sqlerr.New(sqlerr.WrongObjectType, "%q is not a sequence", call.Args[0].Args[0].Value.Bytes)
			return call
		}
		args := slices.Clone(call.Args)
		args[0] = catalog.SequenceConstant(sequence.ID, sc.Names.RelationName(sequence))
		return expr.NewCall(call.Name, call.Type, args...)
	}
	for i, column := range table.Columns {
		if resolved := column.Default.Rewrite(resolve); resolved != column.Default {
			table.Columns[i].Default = resolved
		}
	}
	return failure
}

// checkIdentities refuses a change that would leave an identity column without its sequence, or let it be NULL.
func checkIdentities(tx *catalogtxn.Txn, table *catalog.Relation) error {
	before := cmp.Or(tx.Scope.Catalog.Relation(table.ID), table)
	for i, column := range table.Columns {
		switch {
		case column.Identity == catalog.NoIdentity:
		case !seqoption.Counts(column.Type):
			return errIdentityType
		case !column.NotNull, column.IdentitySequence() == 0,
			i < len(before.Columns) && !slices.Contains([]catalog.ID{0, column.IdentitySequence()}, before.Columns[i].IdentitySequence()):
			return sqlerr.New(sqlerr.SyntaxError, "column %q of relation %q is an identity column", column.Name, table.Name).
				WithHint("Use ALTER TABLE ... ALTER COLUMN ... DROP IDENTITY first.")
		}
	}
	return nil
}

// followColumns drops, moves or retypes the sequences of an edited table, as it has done to their columns.
func followColumns(tx *catalogtxn.Txn, table *catalog.Relation) error {
	sc := tx.Scope
	for _, sequence := range sc.Catalog.OwnedSequences(table.ID) {
		var err error
		switch column := table.Columns[sequence.Counter.OwnedBy.Column]; {
		case tx.Drops(sequence.ID):
		case column.Dropped:
			err = drop(tx, []catalog.ID{sequence.ID}, false)
		case table.Schema != sequence.Schema:
			moved := editOnce(tx, sequence)
			moved.Schema = table.Schema
			err = cmp.Or(checkNameFree(sc, table.Schema, moved.Name), followSequence(tx, moved))
		case column.IdentitySequence() == sequence.ID && !column.Type.Equal(sc.Catalog.IdentityOf(sequence).Type):
			err = changeCounter(tx, editOnce(tx, sequence), seqoption.As(column.Type))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// followSequence writes the name of a renamed or moved sequence into the defaults that use it.
func followSequence(tx *catalogtxn.Txn, sequence *catalog.Relation) error {
	before := tx.Scope.Catalog.Relation(sequence.ID)
	if before == nil || before.Name == sequence.Name && before.Schema == sequence.Schema {
		return nil
	}
	after := tx.After()
	if owner := sequence.Counter.OwnedBy; owner != nil && after.Relation(owner.Table).Schema != sequence.Schema {
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot move an owned sequence into another schema")
	}
	nameOf := func(id catalog.ID) string {
		r := after.Relation(id)
		return parse.QuoteIdent(after.Schema(r.Schema).Name) + "." + parse.QuoteIdent(r.Name)
	}
	for _, table := range after.Relations {
		for i, column := range table.Columns {
			if slices.Contains(catalog.SequencesOf(column.Default), sequence.ID) {
				table = editOnce(tx, table)
				table.Columns[i].Default = catalog.WithSequenceNames(column.Default, nameOf)
				table.Definition = sqltext.OfTable(table)
			}
		}
	}
	return nil
}

// checkFeeders refuses a sequence default wherever anything but a statement would have to compute it. A connector
// may read a message twice, and a sink retracts a row by its values, so neither could keep the number that a row got.
func checkFeeders(tx *catalogtxn.Txn) error {
	if len(tx.Relations()) == 0 {
		return nil
	}
	after := tx.After()
	for _, r := range tx.Relations() {
		if err := checkSessionDefaults(after, r); err != nil {
			return err
		}
	}
	for _, changed := range tx.Relations() {
		table := after.Relation(changed.ID)
		if changed.Delivery != nil {
			table = after.Relation(changed.Delivery.Table)
		}
		if table == nil {
			continue
		}
		for i, column := range table.Columns {
			if !callsSequence(column.Default) {
				continue
			}
			if err := checkFeedersOf(after, table, i); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSessionDefaults refuses a table, or a sink into one, if a job would have to compute a default that only a
// session can.
func checkSessionDefaults(c *catalog.Catalog, table *catalog.Relation) error {
	if table.Delivery != nil && table.Delivery.Table != 0 {
		table = c.Relation(table.Delivery.Table)
	}
	if table == nil || table.Kind != catalog.Table {
		return nil
	}
	for i, column := range table.Columns {
		if value := column.DefaultValue(); column.Dropped || callsSequence(value) || catalog.JobCanEvaluate(value) {
			continue
		}
		leavesOut := func(sink *catalog.Relation) bool { return !slices.Contains(sink.Delivery.Columns, i) }
		if table.Connector != nil || slices.ContainsFunc(c.SinksInto(table.ID), leavesOut) {
			return sqlerr.Unsupported("a default that reads the session, for column %q of a table that a connector or sink fills,", column.Name).
				WithHint("Such a default can read only the user, the database and the schema.")
		}
	}
	return nil
}

func callsSequence(value *expr.Expr) (calls bool) {
	value.Walk(func(e *expr.Expr) bool {
		calls = calls || catalog.IsSequenceCall(e)
		return !calls
	})
	return calls
}

func checkFeedersOf(c *catalog.Catalog, table *catalog.Relation, position int) error {
	column := table.Columns[position]
	switch {
	case table.Connector != nil || table.Mirror != nil || table.Webhook != nil:
		return sqlerr.Unsupported("a sequence as the default of column %q, in a table that a connector or webhook fills,", column.Name).
			WithHint("Take the key from the data, or declare none.")
	case table.Conflict.Action == catalog.UpdateIfNotNull:
		return sqlerr.New(sqlerr.InvalidTableDefinition, "ON CONFLICT DO UPDATE IF NOT NULL cannot be combined with column defaults")
	}
	for _, sink := range c.SinksInto(table.ID) {
		if !slices.Contains(sink.Delivery.Columns, position) {
			return sqlerr.Unsupported("a sink that leaves column %q to its sequence", column.Name).
				WithHint("Have sink %q give the column a value.", sink.Name)
		}
		if column.Identity == catalog.IdentityAlways {
			return sqlerr.New(sqlerr.GeneratedAlways, "a sink cannot write column %q, which is GENERATED ALWAYS", column.Name)
		}
	}
	return nil
}

// dropDefaults removes the column defaults that use a dropped sequence or extension, or refuses to unless
// cascade is set. These are not among a table's DependsOn, since the table does not go with them.
func dropDefaults(tx *catalogtxn.Txn, what string, cascade bool) error {
	for _, table := range tx.After().Relations {
		for i, column := range table.Columns {
			if !slices.ContainsFunc(catalog.SequencesOf(column.Default), tx.Drops) && !callsDropped(tx, table, column.Default) {
				continue
			}
			place := "column " + parse.QuoteIdent(column.Name) + " of table " + tx.Scope.Names.RelationName(table)
			switch {
			case column.Identity != catalog.NoIdentity:
				return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because %s requires it", what, place).
					WithHint("You can drop %s instead.", place)
			case !cascade:
				return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", what).
					WithDetail("Depending on it: default value for %s.", place).
					WithHint("Drop that first, or add CASCADE to drop it too.")
			}
			tx.Notice("drop cascades to default value for %s", place)
			table = editOnce(tx, table)
			table.Columns[i].Default = nil
			table.Definition = sqltext.OfTable(table)
		}
	}
	return nil
}
