package storage

import "testing"

// treeOfRuns returns a tree with runs of some sizes, oldest first, all written at epoch 1.
func treeOfRuns(sizes ...int64) (tree *Tree) {
	for _, size := range sizes {
		tree = tree.Add([]SST{{Blob: Blob{Size: size}, Smallest: []byte("a"), Largest: []byte("z"), MinEpoch: 1, MaxEpoch: 1}})
	}
	return tree
}

func TestASweepWaitsForWritesOrForQuiet(t *testing.T) {
	const large, second = 100 << 20, Epoch(1_000_000)
	for _, c := range []struct {
		name string
		plan *Compaction
		want bool
	}{
		{"doubled", treeOfRuns(large, large).PlanSweep(1), true},
		{"grown a little", treeOfRuns(large, large/2).PlanSweep(1), false},
		{"small and quiet", treeOfRuns(1000).PlanQuietSweep(second, false), true},
		{"large, in a pause of a trickle", treeOfRuns(large).PlanQuietSweep(10*second, false), false},
		{"large and long quiet", treeOfRuns(large).PlanQuietSweep(200*second, false), true},
		{"large, in a burst", treeOfRuns(large).PlanQuietSweep(second, true), false},
		{"large, after a burst", treeOfRuns(large).PlanQuietSweep(10*second, true), true},
	} {
		if got := c.plan != nil; got != c.want {
			t.Errorf("%s: swept is %v", c.name, got)
		}
	}
}
