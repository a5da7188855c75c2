package txn

import (
	"encoding/binary"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/types"
)

// Claim is a key of a unique index.
type Claim struct {
	Index catalog.ID
	Key   string
}

func (c Claim) encode() []byte { return append(binary.AppendUvarint(nil, uint64(c.Index)), c.Key...) }

// AppendClaimants appends the rows of a table to which the transaction has given a key. Some may have lost it since.
func (b *WriteBuffer) AppendClaimants(points []rowstore.Range, table *catalog.Relation, c Claim) ([]rowstore.Range, error) {
	if b.claimants.Empty() {
		return points, nil
	}
	err := b.claimants.Find(c.encode(), func(_, encoded []byte) (bool, error) {
		keyTypes := table.TypesOf(table.Layout.KeyColumns())
		key := types.NewChunk(keyTypes, 1)
		if _, err := types.DecodeRow(encoded, keyTypes, key.Columns); err != nil {
			return false, err
		}
		points = append(points, rowstore.Range{Prefix: key.Row(0)})
		return true, nil
	})
	return points, err
}

// RecordClaim notes that a row has a key. rowKeys has the key columns of its table.
func (b *WriteBuffer) RecordClaim(c Claim, rowKeys *types.Chunk, row int) error {
	if b.claimants == nil {
		b.claimants = b.Space.NewMap()
	}
	return b.claimants.Add(c.encode(), types.AppendRow(nil, rowKeys.Columns, row))
}
