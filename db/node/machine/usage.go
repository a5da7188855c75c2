package machine

import (
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
)

// usageWindow is the least time over which CPU use is averaged.
const usageWindow = time.Second

// NewUsageMeter returns a function that reports this process's recent use of the machine.
func NewUsageMeter() func() protocol.Usage {
	var mu sync.Mutex
	var usage protocol.Usage
	sampledAt := time.Now()
	sampledCPU := cpuTime()
	return func() protocol.Usage {
		mu.Lock()
		defer mu.Unlock()
		if elapsed := time.Since(sampledAt); elapsed >= usageWindow || usage.MemoryBytes == 0 {
			cpu := cpuTime()
			usage = protocol.Usage{
				CPU:         (cpu - sampledCPU).Seconds() / max(elapsed, usageWindow).Seconds(),
				MemoryBytes: memoryBytes(),
			}
			sampledAt = time.Now()
			sampledCPU = cpu
		}
		return usage
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// memoryBytes is what Go's runtime holds of the machine's memory.
func memoryBytes() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
