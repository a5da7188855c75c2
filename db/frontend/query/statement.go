// Package query plans queries and runs them as batch plans on a snapshot, in this process or spread
// over the compute nodes. The rows that an INSERT, UPDATE or DELETE works on are such a query too.
//
// A Statement keeps its last Plan for as long as that holds. An Execution is one run of a plan. It
// sees every relation at one epoch, with the writes of its own transaction on top.
//
// A statement is "lone" if it is the whole of its transaction. It then needs no pinned snapshot,
// and can be run again if it has to be.
package query

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/types"
)

// Statement is a parsed statement, with the plan that it last ran by.
type Statement struct {
	// Source is the text that the positions of its errors refer to.
	Source string
	// Parsed is nil for an empty statement.
	Parsed parse.Statement

	// Prepared statements may have parameters, and their Params and Columns are fixed.
	// Columns is nil if the statement returns no rows.
	Prepared bool
	Params   []types.Type
	Columns  []types.Field

	// KeptBytes is what the session has counted for a prepared statement.
	KeptBytes int64

	// Truncates is set for the DELETE that TRUNCATE runs, which takes another privilege.
	Truncates bool

	plan *Plan
	// shape is set for a statement that other values have been sent in. borrowed says that Parsed and plan are the shape's.
	shape    *shaped
	borrowed bool
}

// ForgetPlan has the statement planned again when it next runs.
func (st *Statement) ForgetPlan() { st.plan = nil }

// IsCopy reports whether the statement is COPY, which talks to the client while it runs.
func (st *Statement) IsCopy() bool { return syntax.Node(st.Parsed).GetCopyStmt() != nil }

// Unprepared returns a statement for a tree that is part of another or was made up.
func Unprepared(n *pg.Node) *Statement { return &Statement{Parsed: &parse.Postgres{Node: n}} }
