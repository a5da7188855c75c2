// Package machine fits a real process to the machine that it runs on: it tunes Go's garbage collector and
// threads, and measures the use of CPU and memory. It is an adapter, which the simulator does not run.
package machine

import (
	"runtime"
	"runtime/debug"

	"github.com/freshet-db/freshet/db/memory"
)

const (
	// State is held in pointer-free arrays, which cost the collector little, so it can run often.
	heapGrowthPercent = 50
	// The ballast is never touched. It keeps a small heap from being collected every few chunks.
	// It comes in pieces, because the runtime zeroes any allocation that overlaps used memory.
	ballastPieces     = 16
	ballastPieceBytes = 4 << 20
)

// TuneHeap fits Go's garbage collector to a memory budget. The caller calls end when the process exits: until
// then, that function keeps the ballast alive.
func TuneHeap(budgetBytes int64) (end func()) {
	debug.SetGCPercent(-1)
	ballast := make([][]byte, ballastPieces)
	for i := range ballast {
		ballast[i] = make([]byte, ballastPieceBytes)
	}
	debug.SetGCPercent(heapGrowthPercent)
	// The block cache is allocated in C, where the collector does not see it.
	debug.SetMemoryLimit(budgetBytes - memory.CacheBytes(budgetBytes) + ballastPieces*ballastPieceBytes)
	return func() { runtime.KeepAlive(ballast) }
}
