package multiset

import (
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// Partitions is the state of an operator that keeps its input's rows by partition and in order:
// a set for each partition.
type Partitions struct {
	Cache *opstate.Cache
	Sets  *Sets

	partitionBy, distribution, orderBy []int
	orders                             []types.Order
	// sortKeys belong to the chunk last given to Locate.
	sortKeys, rows *types.Vector
}

// NewPartitions keeps partitions in some sets. The distribution columns pick a partition's vnode.
func NewPartitions(sets *Sets, partitionBy, distribution []int, orderBy []types.SortKey) Partitions {
	p := Partitions{
		Cache: sets.pager.cache, Sets: sets,
		partitionBy: partitionBy, distribution: distribution, sortKeys: dense.NewBytes(), rows: dense.NewBytes(),
	}
	p.orderBy, p.orders = dense.SplitKeys(orderBy)
	return p
}

// SortKey returns that of a row of the chunk last given to Locate.
func (p *Partitions) SortKey(row int) []byte { return p.sortKeys.Bytes(row) }

// Locate returns the id of each row's partition, which it loads.
func (p *Partitions) Locate(c *types.Chunk) ([]int32, error) {
	ids, _ := p.Cache.Find(c, p.partitionBy, p.distribution)
	p.Sets.Grow()
	types.EncodeKeys(p.sortKeys, c.Select(p.orderBy), p.orders, c.Rows)
	return ids, p.Sets.Load(ids...)
}

// Apply makes a chunk's changes to the partitions that Locate has just returned for its rows.
func (p *Partitions) Apply(c *types.Chunk, ids []int32) error {
	types.EncodeRows(p.rows, c.Columns, c.Rows)
	err := p.Sets.Prefetch(len(ids), func(row int) (int32, []byte, []byte) { return ids[row], p.SortKey(row), p.rows.Bytes(row) })
	for row := 0; row < len(ids) && err == nil; row++ {
		err = p.Sets.Add(ids[row], p.SortKey(row), p.rows.Bytes(row), c.Op(row).Weight())
	}
	return err
}

// FlushEach takes the result of Cache.TakeDirty. It lets emit compare the two versions of each of those
// partitions, then writes it.
func (p *Partitions) FlushEach(dirty []int32, emit func(id int32) error) error {
	for _, id := range dirty {
		if err := emit(id); err != nil {
			return err
		}
		if err := p.Sets.Summarize(id); err != nil {
			return err
		}
		p.Sets.Flush(id)
		p.Cache.MarkClean(id, p.Sets.Size(id, Current) == 0)
	}
	return nil
}

// Shrink is as in Cache. It also evicts that share of the pages of the partitions that stay.
func (p *Partitions) Shrink(share float64) {
	kept, shrunk := p.Cache.Shrink(share)
	p.Sets.FollowShrink(kept, shrunk, share)
}

// MemoryBytes returns the counted size of the cache and the sets.
func (p *Partitions) MemoryBytes() int64 { return p.Cache.MemoryBytes() + p.Sets.MemoryBytes() }
