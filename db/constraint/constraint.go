// Package constraint checks rows against the constraints of their table that look at one row alone.
//
// Every writer uses it: statements, COPY, connectors, webhooks and sinks. What becomes of a row that
// fails is the writer's choice. Keys involve other rows, and are checked by package dml.
package constraint

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// A Checker checks rows of one version of a table. It is not safe for concurrent use.
type Checker struct {
	table *catalog.Relation
}

// NewChecker returns the checker of a table.
func NewChecker(table *catalog.Relation) *Checker { return &Checker{table: table} }

// Check returns the first violation among whole rows of the table.
func (k *Checker) Check(ctx *expr.Context, rows *types.Chunk) error {
	return k.EachViolation(ctx, rows, func(_ int, violation *sqlerr.Error) error { return violation })
}

// EachViolation visits each constraint that a whole row breaks, until visit returns an error. A row that
// is being deleted breaks none. A violation does not quote its row, which not everyone may see.
func (k *Checker) EachViolation(_ *expr.Context, rows *types.Chunk, visit func(row int, violation *sqlerr.Error) error) error {
	for i, column := range k.table.Columns {
		if !column.NotNull || len(rows.Columns[i].Nulls) == 0 {
			continue
		}
		for row := range rows.Rows {
			if !rows.Columns[i].IsNull(row) || rows.Op(row).Weight() < 0 {
				continue
			}
			if err := visit(row, errNull(k.table, column.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func errNull(table *catalog.Relation, column string) *sqlerr.Error {
	return sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column, table.Name).
		About(sqlerr.Subject{Table: table.Name, Column: column})
}

// CheckExisting is Check for rows that were there before a constraint, whose errors are worded otherwise.
func (k *Checker) CheckExisting(ctx *expr.Context, rows *types.Chunk) error {
	return k.EachViolation(ctx, rows, func(_ int, violation *sqlerr.Error) error {
		subject := violation.Subject
		return sqlerr.New(violation.Code, "column %q of relation %q contains null values", subject.Column, subject.Table).About(subject)
	})
}

// Tightened reports whether a later version of a table refuses a row that an earlier one took.
func Tightened(earlier, later *catalog.Relation) bool {
	for i, column := range earlier.Columns {
		if later.Columns[i].NotNull && !column.NotNull {
			return true
		}
	}
	return false
}
