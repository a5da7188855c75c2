package world

import (
	"container/heap"
	"time"
)

// A timer fires in the scheduler, between tasks, so it must not park.
type timer struct {
	at     time.Duration
	serial uint64
	fire   func()
	index  int // in the heap, or -1
}

func (w *World) at(at time.Duration, fire func()) *timer {
	w.serial++
	t := &timer{at: at, serial: w.serial, fire: fire}
	heap.Push(&w.timers, t)
	return t
}

func (w *World) stopTimer(t *timer) {
	if t.index >= 0 {
		heap.Remove(&w.timers, t.index)
	}
}

type timerHeap []*timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	t.index, *h = -1, (*h)[:last]
	return t
}
