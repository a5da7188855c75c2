package dml

import (
	"cmp"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/txn"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/types"
)

// noteRowChanges leaves in the scope what a finished statement has done, if a foreign key must hear of it.
func (m *mutation) noteRowChanges() error {
	if m.changes.Len() == 0 || !m.scope.Catalog.InForeignKey(m.Table) {
		return nil
	}
	changes := &txn.RowChanges{Table: m.Table, Before: m.before, After: m.after}
	m.scope.RowChanges = append(m.scope.RowChanges, changes)
	if m.Kind == bind.Delete {
		changes.Deleted = m.changes
	}
	insertsAreNew := m.NewKeysOnly || m.Table.Conflict.Action == catalog.NoConflict || m.upsert.arbitrates(m.Table)
	switch {
	case !insertsAreNew:
		m.readsInsertedKeys = true
		return m.resolveInserts(changes)
	case m.inserts && m.before.Len() == 0:
		changes.Inserted = m.changes
		return nil
	}
	return m.eachInserted(func(c *types.Chunk) error { return m.keep(&changes.Inserted, c) })
}

// resolveInserts adds what the table's conflict action will make of the inserted rows.
func (m *mutation) resolveInserts(changes *txn.RowChanges) error {
	own := txn.NewOverlay(m.scope.Space(), m.Table)
	defer own.Close()
	if err := m.eachInserted(own.Add); err != nil {
		return err
	}
	return own.EachPiece(func(piece *txn.Overlay) error { return m.resolvePiece(piece, changes) })
}

func (m *mutation) resolvePiece(own *txn.Overlay, changes *txn.RowChanges) error {
	var points []rowstore.Range
	for _, key := range own.Keys() {
		c, row := own.FirstWrite(key)
		points = append(points, txn.PointOf(m.Table, c, row))
	}
	met := map[string]bool{}
	err := m.eachStored(points, func(before *types.Chunk) error {
		after := types.NewChunk(m.Table.Types(), before.Rows)
		for row := range before.Rows {
			key := string(txn.AppendRowKey(nil, m.Table, before, row))
			met[key] = true
			after.AppendRow(types.Insert, own.Row(m.Table, key, before.Row(row)))
		}
		return cmp.Or(m.keep(&changes.Before, before), m.keep(&changes.After, after))
	})
	if err != nil {
		return err
	}
	fresh := types.NewChunk(m.Table.Types(), 0)
	for _, key := range own.Keys() {
		if !met[key] {
			fresh.AppendRow(types.Insert, own.Row(m.Table, key, nil))
		}
	}
	return m.keep(&changes.Inserted, fresh)
}
