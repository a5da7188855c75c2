package upgrade_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/storage"
)

// outdate makes the views that outdated.txt names look like an earlier release's, and lets their
// rebuilds begin. They cannot end, since the server has no compactor.
func (k keptStore) outdate(t *testing.T, bucket storage.Bucket) {
	names := strings.Fields(string(k.read(t, "outdated.txt")))
	log := storage.OpenCommitLog(bucket, rand.Uint64)
	current, _, err := state.Load(log)
	check(t, err)
	alter := &state.Alter{Change: &catalog.Change{Base: current.Catalog.Version}}
	for _, job := range current.Jobs() {
		if slices.Contains(names, current.Catalog.Relation(job.ID).Name) && harness.AgeLayouts(job.Plan) {
			alter.Jobs = append(alter.Jobs, state.JobSpec{ID: job.ID, Plan: job.Plan})
		}
	}
	check(t, log.Append(codec.Encode([]state.Op{{Alter: alter}})))
	s := startServer(t, node.Config{Bucket: bucket, Cores: 2, Roles: []node.Role{node.Meta, node.Compute, node.Frontend}})
	s.await("SELECT count(*) > 0 FROM freshet.jobs WHERE name LIKE '% (difference)' AND state = 'running'", "t")
	s.stop()
}

// The first release did not store its layouts, so they are chosen as its plans load. The choice must
// stay what that release's operators made, which testdata/first_layouts.txt records.
func TestUnstampedPlansKeepTheirLayouts(t *testing.T) {
	var got []string
	for _, kept := range keptStores(t) {
		if !strings.HasPrefix(kept.name(), "format-1") {
			continue
		}
		loaded := load(t, kept.unpack(t))
		for _, job := range loaded.Jobs() {
			job.Plan.Walk(func(n *plan.Node) {
				if n.Join != nil || n.Aggregate != nil {
					got = append(got, fmt.Sprint(kept.name(), " ", loaded.Catalog.Relation(job.ID).Name, " ", n.ID, " ", n.State))
				}
			})
		}
	}
	want, err := os.ReadFile("testdata/first_layouts.txt")
	check(t, err)
	sameLines(t, got, strings.Split(strings.TrimSpace(string(want)), "\n"))
}
