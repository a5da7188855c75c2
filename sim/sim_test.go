package sim

import (
	"runtime"
	"strings"
	"testing"
)

func TestSeeds(t *testing.T) {
	probes := map[string]int{}
	for seed := range uint64(8) {
		result := Run(seed, Options{})
		if result.Err != nil {
			t.Errorf("freshet sim --seed %d: %v", seed, result.Err)
		}
		for name, count := range result.Probes {
			probes[name] += count
		}
	}
	for _, name := range []string{"nemesis: crash", "client: write in doubt", "checker: a view equalled its query", "meta.compacted"} {
		if probes[name] == 0 {
			t.Errorf("no seed reached %q", name)
		}
	}
}

func TestASeedReplaysOnAnyCoreCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	first := Run(100, Options{})
	runtime.GOMAXPROCS(4)
	if again := Run(100, Options{}); again.Trace != first.Trace {
		t.Fatalf("trace %x became %x", first.Trace, again.Trace)
	}
}

func TestTheTableCheckerTellsStaleFromTorn(t *testing.T) {
	one, two := bag{{1, 1, 1}}, bag{{1, 2, 2}}
	for _, c := range []struct {
		got  contents
		want checker
	}{
		{contents{one, one}, ""},
		{contents{two, two}, ""},
		{contents{}, readsAreCurrent},
		{contents{two, one}, acknowledgedSurvives},
		{contents{append(one, one...), one}, acknowledgedSurvives},
	} {
		own := territory{history: []contents{{}, {one, one}, {two, two}}}
		err := own.observe(c.got, []int{0, 1}, 1, readsAreCurrent)
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), string(c.want)) {
			t.Errorf("%v: got %v, want %q", c.got, err, c.want)
		}
	}
}
