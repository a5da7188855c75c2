package world

import (
	"math/rand/v2"

	"github.com/zeebo/xxh3"
)

// source feeds World.Rand: from the stream that Apart has opened, or else from the world's shared one.
type source struct{ world *World }

func (s source) Uint64() uint64 {
	if stream := s.world.stream; stream != nil {
		return stream.Uint64()
	}
	return s.world.shared.Uint64()
}

// Apart runs f with draws that depend only on the seed and the label, so that f chooses the same
// whatever else is left out of the run. The scheduler, the network and other tasks do not share them.
func (w *World) Apart(label string, f func()) {
	outer := w.stream
	w.stream = rand.NewPCG(w.seed, xxh3.HashString(label))
	f()
	w.stream = outer
}
