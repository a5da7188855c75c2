// Package workload has what the simulator's clients do and check: one harness.Workload in each file, which
// opens with what it does and which promise it checks. To add one, write such a file and add a line to kinds.
//
// A workload draws every choice from its world, and keeps a model of what the cluster should hold. Its
// activities run at the same time, and a statement that gets no answer may take effect at any later time. So a
// check usually accepts a range of states: from what was acknowledged before the read began, to what had been
// sent when it ended.
package workload

import (
	"github.com/freshet-db/freshet/sim/workload/bulk"
	"github.com/freshet-db/freshet/sim/workload/echoes"
	"github.com/freshet-db/freshet/sim/workload/mirrors"
	"github.com/freshet-db/freshet/sim/workload/shortages"
	"github.com/freshet-db/freshet/sim/workload/stalls"
)

// kinds lists every workload, in the order in which they are set up and verified. Seeds draw from it
// by position, so a new line changes which workloads each seed runs.
var kinds = []kind{
	{"tables", core, newTables},
	{"counters", optional, newCounters},
	{"files", optional, newFiles},
	{"lakes", optional, newLakes},
	{"topics", optional, newTopics},
	{"views", core, newViews},
	{"registers", optional, newRegisters},
	{"isolation", optional, newIsolation},
	{"unique", optional, newUniqueKeys},
	{"claims", optional, newClaims},
	{"constraints", optional, newConstraints},
	{"jobs", optional, newJobs},
	{"windows", optional, newWindows},
	{"privileges", optional, newPrivileges},
	{"feeds", optional, newFeeds},
	{"clock", optional, newClocks},
	{"sinks", optional, newSinks},
	{"cdc", optional, mirrors.New},
	{"crashes", optional, newCrashes},
	{"backups", optional, newBackups},
	{"generated", optional, newGenerated},
	{"webhooks", optional, newWebhooks},
	{"upgrades", optional, newUpgrades},
	{"migrations", optional, newMigrations},
	{"sequences", optional, newTickets},
	{"merges", optional, newMerges},
	{"rewrites", optional, newRewrites},
	{"references", optional, newReferences},
	{"temporaries", optional, newTemporaries},
	{"postings", optional, newPostings},
	{"usertypes", optional, newUserTypes},
	{"schemas", optional, newSchemas},
	{"echoes", optional, echoes.New},
	{"lateness", optional, newLateness},
	{"stalls", optional, stalls.New},
	{"bulk", optional, bulk.New},
	{"shortages", optional, shortages.New},
}
