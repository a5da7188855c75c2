package env

import "sync/atomic"

// ForEach calls do with each number below n, in up to width tasks at once, and waits for them all.
func ForEach(e Env, name string, width, n int, do func(i int)) {
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
			do(i - 1)
		}
	}
	var others Group
	for range min(width, n) - 1 {
		others.Go(e, name, work)
	}
	work()
	others.Wait(e)
}
