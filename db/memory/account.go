package memory

import (
	"fmt"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// An Account is what one holder has of a pool. One task uses it at a time. The zero value belongs
// to no pool: it counts, and refuses nothing.
type Account struct {
	pool  *Pool
	bytes int64
}

// Open returns an empty account. A nil pool gives one that refuses nothing.
func (p *Pool) Open() Account { return Account{pool: p} }

// Bytes returns what the account holds.
func (a *Account) Bytes() int64 { return a.bytes }

// TryReserve adds to the account if there is room, for a holder that can spill or do without.
func (a *Account) TryReserve(bytes int64) bool {
	if bytes > 0 && a.pool != nil && !a.pool.take(bytes, a.bytes+bytes) {
		return false
	}
	a.bytes += max(bytes, 0)
	return true
}

// Reserve adds to the account, or changes nothing and fails with 53200. The message names what
// the memory was for, such as "a sort".
func (a *Account) Reserve(bytes int64, what string) error {
	if a.TryReserve(bytes) {
		return nil
	}
	return a.pool.Refusal(what, a.bytes+bytes, a.bytes)
}

// Resize makes the account hold so many bytes in all. Only growing can fail.
func (a *Account) Resize(bytes int64, what string) error {
	if bytes > a.bytes {
		return a.Reserve(bytes-a.bytes, what)
	}
	a.Count(bytes)
	return nil
}

// Count is Resize for memory that is already allocated and cannot be refused. Others get that much less.
func (a *Account) Count(bytes int64) {
	if a.pool != nil && bytes != a.bytes {
		a.pool.usedBytes.Add(bytes - a.bytes)
	}
	a.bytes = bytes
}

// Release gives back a part of what the account holds.
func (a *Account) Release(bytes int64) { a.Count(a.bytes - bytes) }

// Close gives back everything. The account may be used again.
func (a *Account) Close() { a.Count(0) }

// Refusal returns the error for a holder that wants more than the pool can add to what it has.
func (p *Pool) Refusal(what string, wantedBytes, heldBytes int64) *sqlerr.Error {
	available := max(p.FreeBytes(), 0) + heldBytes
	return sqlerr.New(sqlerr.OutOfMemory, "out of memory for %s, under --memory %s", what, size(p.budget.totalBytes)).
		WithDetail("At least %s is needed, and %s is available.", size(wantedBytes), size(available)).
		WithHint("Work on less at a time, try again when the server is less busy, or start it with a larger --memory.")
}

func size(bytes int64) string {
	if bytes < 10<<20 {
		return fmt.Sprintf("%dKiB", bytes>>10)
	}
	return fmt.Sprintf("%dMiB", bytes>>20)
}
