package sim

import (
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/freshet-db/freshet/sim/workload"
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
	for _, name := range []string{
		"nemesis: crash",
		"client: write in doubt",
		"checker: a view equalled its query",
		"meta.compacted",
	} {
		if probes[name] == 0 {
			t.Errorf("no seed reached %q", name)
		}
	}
}

// Any two workloads may meet in a seed, so they must not, for one, give two tables the same name.
func TestAllWorkloadsRunTogether(t *testing.T) {
	t.Parallel()
	if result := Run(1, Options{Workloads: workload.Names()}); result.Err != nil {
		t.Error(result.Err)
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

func TestCrashingJobsAndBackupsUnderFaults(t *testing.T) {
	t.Parallel()
	probes := map[string]int{}
	for seed := range uint64(6) {
		result := Run(seed, Options{Workloads: []string{"crashes", "backups"}})
		if result.Err != nil {
			t.Errorf("freshet sim --seed %d --workload crashes,backups: %v", seed, result.Err)
		}
		for _, name := range slices.Sorted(maps.Keys(result.Probes)) {
			probes[name] += result.Probes[name]
		}
	}
	for _, name := range []string{"checker: a crashing job was set aside", "checker: a restored view equalled its query"} {
		if probes[name] == 0 {
			t.Errorf("no seed reached %q", name)
		}
	}
}
