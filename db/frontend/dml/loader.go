package dml

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

var errChangedUnderCopy = sqlerr.New(sqlerr.SerializationFailure,
	"could not serialize access: the table was altered or dropped during COPY")

// Loader turns the rows of COPY FROM into inserts. They are buffered in the transaction even for a
// lone statement, since the client's data cannot be read again for a retry.
type Loader struct {
	Table *catalog.Relation
	// Columns are those that the client supplies.
	Columns []types.Field

	mutation *mutation
	// wholeRow computes the table's columns from those supplied.
	wholeRow result.Projection
	// sequences are the table's own, as they were when COPY began.
	sequences []*catalog.Relation
}

// NewLoader returns a loader of some columns of a table. With no columns named, it takes all that
// can be written.
func NewLoader(sc *scope.Scope, name parse.Name, columns []string) (*Loader, error) {
	table, err := sc.Names.FindAs(parse.Table, name)
	if err != nil {
		return nil, err
	}
	if err := sc.Check(table.ID, catalog.Insert); err != nil {
		return nil, err
	}
	supplied, row, err := bind.CopyColumns(table, columns)
	if err != nil {
		return nil, err
	}
	l := &Loader{Table: table, sequences: sc.Catalog.OwnedSequences(table.ID)}
	for _, i := range supplied {
		l.Columns = append(l.Columns, types.Field{Name: table.Columns[i].Name, Type: table.Columns[i].Type})
	}
	l.wholeRow, err = result.Compile(row)
	if err != nil {
		return nil, err
	}
	l.mutation, err = newMutation(sc, sc.Evaluation(nil), &bind.Write{Kind: bind.Insert, Table: table})
	return l, err
}

// Add takes rows that have the loader's Columns.
func (l *Loader) Add(supplied *types.Chunk) error {
	rows, err := l.wholeRow.Eval(l.mutation.ctx, supplied)
	if errors.Is(err, protocol.ErrSequenceDropped) {
		return errChangedUnderCopy
	} else if err != nil {
		return err
	}
	err = l.mutation.apply(rows)
	return redactRow(l.mutation.scope, l.Table, err)
}

// Rows returns how many rows have been added.
func (l *Loader) Rows() int64 { return l.mutation.rows }

// Load checks the rows of a loader against the table's keys, and adds them to the transaction.
// It returns how many are stored.
func (wr *Writer) Load(l *Loader) (int64, error) {
	if err := wr.write(false, l.finish); err != nil {
		return 0, err
	}
	wr.warnOfLate(l.mutation.writes(), false)
	rows, _, err := l.mutation.stored(l.mutation.knownWatermark())
	return rows, err
}

// finish runs in a later scope than NewLoader did, since the client may have taken long.
func (l *Loader) finish(sc *scope.Scope) (_ effect, err error) {
	if l.outdated(sc.Catalog) {
		return effect{}, errChangedUnderCopy
	}
	m := l.mutation
	m.scope = sc
	m.claims, m.read, m.inTheWay = nil, nil, nil // of an earlier run
	m.written = m.changes
	m.NewKeysOnly = sc.MayNotOverwrite(l.Table)
	if !m.NewKeysOnly && !query.ChecksUniqueness(sc, m.Write) {
		return m.effect(), nil
	}
	m.read, err = query.NewKeyLookup(sc, m.Write)
	if err != nil {
		return effect{}, err
	}
	err = redactRow(sc, l.Table, m.checkKeys())
	return m.effect(), err
}

// outdated reports whether the rows no longer suit their table: it has been dropped, altered or renamed, or a
// sequence that they may have drawn from has been restarted.
func (l *Loader) outdated(c *catalog.Catalog) bool {
	table := c.Relation(l.Table.ID)
	if table == nil || table.Version != l.Table.Version || table.Name != l.Table.Name || table.Schema != l.Table.Schema {
		return true
	}
	return slices.ContainsFunc(l.sequences, func(then *catalog.Relation) bool {
		now := c.Relation(then.ID)
		return now != nil && now.Counter.Generation != then.Counter.Generation
	})
}
