package stream

import "github.com/freshet-db/freshet/db/types"

// partitions is the state of an operator that keeps its input's rows by partition and in order:
// a bag for each, in the node's table 0.
type partitions struct {
	cache *cache
	bags  *bags

	partitionBy, distribution, orderBy []int
	orders                             []types.Order
	// sortKeys belong to the chunk last given to locate.
	sortKeys, rows *types.Vector
	// loaded, if set, is told of each partition that enters memory.
	loaded func(id int32) error
}

func newPartitions(s site, partitionBy, distribution []int, orderBy []types.SortKey) partitions {
	p := partitions{cache: s.newKeyedCache(), partitionBy: partitionBy, distribution: distribution, sortKeys: newBytes(), rows: newBytes()}
	p.bags = newBags(p.cache, s.openTable(0))
	p.orderBy, p.orders = splitKeys(orderBy)
	return p
}

// locate returns each row's partition, loaded.
func (p *partitions) locate(c *types.Chunk) ([]int32, error) {
	ids, fresh := p.cache.find(c, p.partitionBy, p.distribution)
	p.bags.grow()
	for _, row := range fresh {
		err := p.bags.load(ids[row])
		if err == nil && p.loaded != nil {
			err = p.loaded(ids[row])
		}
		if err != nil {
			return nil, err
		}
	}
	types.EncodeKeys(p.sortKeys, c.Select(p.orderBy), p.orders, c.Rows)
	return ids, nil
}

// apply makes a chunk's changes to the partitions that locate returned for it.
func (p *partitions) apply(c *types.Chunk, ids []int32) {
	types.EncodeRows(p.rows, c.Columns, c.Rows)
	for row, id := range ids {
		p.bags.add(id, p.sortKeys.Bytes(row), p.rows.Bytes(row), c.Op(row).Weight())
	}
}

// flushEach lets emit compare the two versions of each changed partition, then writes it.
func (p *partitions) flushEach(emit func(id int32) error) error {
	for _, id := range p.cache.takeDirty() {
		if err := emit(id); err != nil {
			return err
		}
		p.bags.flush(id)
		p.cache.settle(id, p.bags.size(id, current) == 0)
	}
	return nil
}

func (p *partitions) shrink(share float64) { p.bags.follow(p.cache.shrink(share)) }

func (p *partitions) memoryBytes() int64 { return p.cache.memoryBytes() + p.bags.memoryBytes() }
