// Package bind resolves the names and types of parsed statements, as PostgreSQL does, and yields
// logical queries and writes. It changes neither the trees nor the catalog it is given. Package define
// makes catalog objects, and has a [Definer] bind what is inside them.
//
// Inside the package a [refusal.Refusal] unwinds as a panic, which every exported function turns back into
// a *sqlerr.Error. Only the methods of Definer let it pass.
package bind

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/types"
	"time"
)

// Catalog is the objects that a statement can name.
type Catalog interface {
	// Relation finds a user or system relation, on the search path if schema is empty.
	// It returns nil if there is none.
	Relation(schema, name string) (*catalog.Relation, error)
	// RelationByID finds a user or system relation.
	RelationByID(id catalog.ID) *catalog.Relation
	// Functions returns the overloads of a function written in SQL.
	Functions(schema, name string) []*catalog.Function
}

// Options is the setting in which a statement is bound.
type Options struct {
	Catalog  Catalog
	Database string
	// UniqueIndexes returns a table's unique indexes. It may be nil if no table has any.
	UniqueIndexes func(table catalog.ID) []*catalog.Relation
	// MayRead reports whether the user may read a relation that a view does. Nil allows all.
	MayRead func(relation catalog.ID) bool
	// DefaultConflict is the action of a new table that names none.
	DefaultConflict catalog.ConflictAction
	// Zone is the session's time zone, in which a check or a partial index reads its literals. It may be nil.
	Zone *time.Location
	// Replaced are the columns of the view that a query is to replace.
	Replaced []catalog.Column
	// HasExtension reports whether an extension is installed in a schema, or on the search path if that is empty.
	// It may be nil if none is.
	HasExtension func(schema, name string) bool
	// FindType finds a user-defined type, or the row type of a relation, and the object that defines it. That
	// is 0 if there is none. FindType may be nil.
	FindType func(schema, name string) (types.Type, catalog.ID, error)
	// Params holds the declared types of the first parameters. Unknown ones are inferred.
	Params      []types.Type
	AllowParams bool
	// AllowLocks admits FOR UPDATE and its kin.
	AllowLocks bool
	// Interrupted, unless nil, is asked as binding goes on. Its error ends it.
	Interrupted func() error
}

// Bound is a bound statement.
type Bound struct {
	// Query yields the result. For a Write it yields whole table rows: the new one for Insert,
	// with a NULL row id; the old one for Delete; the old one and then the new for Update.
	// No old row comes twice. Checking NOT NULL is left to the caller.
	Query    *logical.Query
	Params   []types.Type
	Write    *Write
	RowLocks []RowLock

	// Stages is set for a statement that runs in several. Query then has only their columns and subqueries, and
	// Write is nil. Command starts the statement's tag, and Result, unless nil, has the rows that it returns.
	Stages  []*Stage
	Command string
	Result  *catalog.Relation
}

// Writes returns all of the statement's writes.
func (b *Bound) Writes() (all []*Write) {
	if b.Write != nil {
		return []*Write{b.Write}
	}
	for _, stage := range b.Stages {
		if stage.Write != nil {
			all = append(all, stage.Write)
		}
	}
	return all
}

// WriteKind is the sort of a DML statement.
type WriteKind uint8

// The kinds.
const (
	Insert WriteKind = iota
	Update
	Delete
)

// Write is what a DML statement does with the rows of its query.
type Write struct {
	Kind  WriteKind
	Table *catalog.Relation
	// View is set if the statement names a view of the table.
	View *catalog.Relation
	// Merges says that this is a clause of MERGE, whose query may yield an old row twice. That is an error.
	Merges bool
	// Returning reads a table row by position: the new one, or for Delete the old. Any columns that the
	// query yields after its table rows follow.
	Returning      []*expr.Expr
	ReturningNames []string
	OnConflict     *OnConflict
	// NewKeysOnly makes it an error to insert a key that exists. The binder leaves it for the caller to set.
	NewKeysOnly bool
}

var commands = [...]string{Insert: "INSERT", Update: "UPDATE", Delete: "DELETE"}

// Command returns INSERT, UPDATE or DELETE, and SELECT for no write.
func (w *Write) Command() string {
	if w == nil {
		return "SELECT"
	}
	return commands[w.Kind]
}

// OnConflict is INSERT's ON CONFLICT clause. Its expressions read, by position, the existing row
// followed by the excluded one.
type OnConflict struct {
	// Arbiters has the table, for its primary key, or unique indexes. Only DO NOTHING has several.
	Arbiters []*catalog.Relation
	// Update gives every column of the new row. It is nil for DO NOTHING.
	Update []*expr.Expr
	Where  *expr.Expr
	// Stage takes the place of Where if the clause has a subquery. It reads Input, which has an existing row, the
	// excluded one and a number. In order of those numbers, it yields the existing row, the new one and the
	// number, and Update reads that.
	Stage *Stage
	Input *catalog.Relation
}
