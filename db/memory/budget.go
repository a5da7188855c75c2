// Package memory shares --memory among all the roles of a process, by counted bytes.
//
//	an eighth   the block cache, which is outside Go's heap
//	a half      operator state, which is evicted to fit
//	an eighth   Queries: batch operators, computed values, sessions, cursors and read-ahead
//	an eighth   Writes: rows on their way to the log or the bucket
//	an eighth   not counted: the catalog, stacks and garbage
//
// A pool can always fill its own share. It may also borrow what the other pool and operator state
// leave unused, up to half of the budget, and operator state then gives way to it.
//
// Whoever holds memory opens an Account in a pool, and reserves before it allocates:
//
//	held := budget.Writes.Open()
//	defer held.Close()
//	if err := held.Reserve(size, "the transaction's rows"); err != nil {
//		return err // 53200; or spill, and Release
//	}
//
// Nothing here blocks or asks the runtime, so a simulation replays. Budgets and pools are safe for
// concurrent use.
package memory

import "sync/atomic"

// DefaultBytes is the budget of a process that is given none.
const DefaultBytes = 2 << 30

// A Budget is the memory of one process.
type Budget struct {
	Queries, Writes *Pool

	totalBytes int64
	stateBytes atomic.Int64
}

// NewBudget returns a budget of which nothing is used.
func NewBudget(totalBytes int64) *Budget {
	b := &Budget{totalBytes: totalBytes}
	b.Queries = &Pool{budget: b}
	b.Writes = &Pool{budget: b}
	return b
}

// CacheBytes returns the block cache's share of a budget.
func CacheBytes(totalBytes int64) int64 { return totalBytes / 8 }

// TotalBytes returns the size of the budget.
func (b *Budget) TotalBytes() int64 { return b.totalBytes }

// CountState records a change in the size of operator state, and returns the new size.
func (b *Budget) CountState(changeBytes int64) int64 { return b.stateBytes.Add(changeBytes) }

// StateBytes returns the size of operator state.
func (b *Budget) StateBytes() int64 { return b.stateBytes.Load() }

// StateLimit returns how much operator state may stay in memory now. It falls as the pools fill,
// which makes room for them to grow further.
func (b *Budget) StateLimit() int64 {
	eighth := b.totalBytes / 8
	return min(max(5*eighth-b.pooledBytes(), eighth), 4*eighth)
}

func (b *Budget) pooledBytes() int64 { return b.Queries.UsedBytes() + b.Writes.UsedBytes() }

// A Pool is the part of a budget that one kind of work shares.
type Pool struct {
	budget    *Budget
	usedBytes atomic.Int64
}

// UsedBytes returns what the pool's accounts hold.
func (p *Pool) UsedBytes() int64 { return p.usedBytes.Load() }

// ShareBytes returns what the pool can hold whatever else the process does.
func (p *Pool) ShareBytes() int64 { return p.budget.totalBytes / 8 }

// MaxBytes returns what the pool can hold in an otherwise idle process.
func (p *Pool) MaxBytes() int64 { return p.budget.totalBytes / 2 }

// CeilingBytes returns what the pool can hold with the last reserve, which is for the smallest accounts.
func (p *Pool) CeilingBytes() int64 { return p.MaxBytes() + p.budget.totalBytes/16 }

// FreeBytes returns how much more a large account could reserve now. It may be negative.
func (p *Pool) FreeBytes() int64 { return p.limit() - p.UsedBytes() }

func (p *Pool) limit() int64 {
	b := p.budget
	others := b.StateBytes() + b.pooledBytes() - p.UsedBytes()
	return min(max(b.totalBytes/4*3-others, p.ShareBytes()), p.MaxBytes())
}

// take adds bytes to the pool, unless that overfills it. The smaller an account, the higher its
// limit, so that a statement that has taken all it can does not stop the others.
func (p *Pool) take(bytes, accountBytes int64) bool {
	limit := p.limit()
	switch total := p.budget.totalBytes; {
	case accountBytes <= total/256:
		limit = p.CeilingBytes()
	case accountBytes <= total/32:
		limit += total / 32
	}
	for {
		used := p.usedBytes.Load()
		if bytes > limit-used {
			return false
		}
		if p.usedBytes.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}
