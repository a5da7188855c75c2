package sim

import (
	"testing"
	"testing/fstest"
)

func TestASweepListsTheProbesThatItMissed(t *testing.T) {
	source := fstest.MapFS{
		"db/a.go":       {Data: []byte(`e.Probe("seen"); e.Probe("unseen")`)},
		"pgserver/a.go": {Data: []byte(`if e.Fault("rare") {}`)},
		"storage/a.go":  {},
		"sim/a_test.go": {Data: []byte(`e.Probe("only in a test")`)},
	}
	const want = "probes reached:\n        2  seen\nprobes never reached: 2\n        0  fault: rare\n        0  unseen\n"
	if got := describeProbes(map[string]int{"seen": 2}, source); got != want {
		t.Errorf("got\n%s", got)
	}
}
