package sample

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	clock "time"
)

func scheduling(c chan int) { // barred: channel
	go scheduling(nil)   // barred: go statement
	c <- 1               // barred: channel
	<-c                  // barred: channel
	var _ sync.WaitGroup // barred: sync.WaitGroup
	var _ sync.Mutex
	select {} // barred: select
}

func clocks(ctx context.Context, t clock.Time) {
	_ = clock.Now                      // barred: time.Now
	_, _ = context.WithTimeout(ctx, 1) // barred: context.WithTimeout
	_ = t.After(t)
}

func randomness(r *rand.Rand) {
	_ = rand.IntN(2) // barred: rand.IntN
	_ = r.IntN(2) + rand.New(rand.NewPCG(1, 2)).Int()
}

func order[M ~map[int]int](m map[int]int, generic M) {
	for range m { // barred: range over a map
	}
	for range generic { // barred: range over a map
	}
	for range m { //determinism:unordered it only counts
	}
	for range m { /* barred: range over a map */ //determinism:unordered
	}
	_ = slices.Collect(maps.Values(m)) // barred: maps.Values
	_ = slices.Sorted(maps.Keys(m))
}
