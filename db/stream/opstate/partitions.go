package opstate

import (
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/types"
)

// Partitions is the state of an operator that keeps its input's rows by partition and in order:
// a sorted multiset for each partition.
type Partitions struct {
	Cache *Cache
	Sets  *Multisets
	// OnLoad, if set, is told of each partition that enters memory.
	OnLoad func(id int32) error

	partitionBy, distribution, orderBy []int
	orders                             []types.Order
	// sortKeys belong to the chunk last given to Locate.
	sortKeys, rows *types.Vector
}

// NewPartitions keeps partitions in a table. The distribution columns pick a partition's vnode.
func NewPartitions(c *Cache, table Backing, partitionBy, distribution []int, orderBy []types.SortKey) Partitions {
	p := Partitions{
		Cache: c, Sets: NewMultisets(c, table),
		partitionBy: partitionBy, distribution: distribution, sortKeys: dense.NewBytes(), rows: dense.NewBytes(),
	}
	p.orderBy, p.orders = dense.SplitKeys(orderBy)
	return p
}

// SortKey returns that of a row of the chunk last given to Locate.
func (p *Partitions) SortKey(row int) []byte { return p.sortKeys.Bytes(row) }

// Locate returns the id of each row's partition, which it loads.
func (p *Partitions) Locate(c *types.Chunk) ([]int32, error) {
	ids, fresh := p.Cache.Find(c, p.partitionBy, p.distribution)
	p.Sets.Grow()
	for _, row := range fresh {
		err := p.Sets.Load(ids[row])
		if err == nil && p.OnLoad != nil {
			err = p.OnLoad(ids[row])
		}
		if err != nil {
			return nil, err
		}
	}
	types.EncodeKeys(p.sortKeys, c.Select(p.orderBy), p.orders, c.Rows)
	return ids, nil
}

// Apply makes a chunk's changes to the partitions that Locate has just returned for its rows.
func (p *Partitions) Apply(c *types.Chunk, ids []int32) {
	types.EncodeRows(p.rows, c.Columns, c.Rows)
	for row, id := range ids {
		p.Sets.Add(id, p.sortKeys.Bytes(row), p.rows.Bytes(row), c.Op(row).Weight())
	}
}

// FlushEach lets emit compare the two versions of each changed partition, then writes it.
func (p *Partitions) FlushEach(emit func(id int32) error) error {
	for _, id := range p.Cache.TakeDirty() {
		if err := emit(id); err != nil {
			return err
		}
		p.Sets.Flush(id)
		p.Cache.MarkClean(id, p.Sets.Size(id, Current) == 0)
	}
	return nil
}

// Shrink is as in Cache.
func (p *Partitions) Shrink(share float64) { p.Sets.FollowShrink(p.Cache.Shrink(share)) }

// MemoryBytes returns the counted size of the cache and the multisets.
func (p *Partitions) MemoryBytes() int64 { return p.Cache.MemoryBytes() + p.Sets.MemoryBytes() }
