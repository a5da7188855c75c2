package planversion

import (
	"fmt"

	"github.com/freshet-db/freshet/db/sql/plan"
)

// layoutVersions has the version of each layout that this release reads and writes.
//
// Raise one whenever its keys or values change. To retire a layout, raise its version and stop
// choosing it, but keep it here: a name that is missing counts as a newer release's.
// RelationRows and SourceOffsets cannot be rebuilt, so a change to them needs a migration.
var layoutVersions = map[plan.LayoutName]int{
	plan.JoinRowLog:          1,
	plan.JoinHashedRows:      1,
	plan.JoinRows:            1,
	plan.JoinRangedRows:      1,
	plan.JoinWitnesses:       1,
	plan.JoinYields:          1,
	plan.JoinNothing:         1,
	plan.AggregateGroups:     1,
	plan.CallAccumulator:     1,
	plan.CallDistinctValues:  1,
	plan.CallSortedArguments: 1,
	plan.CallOrderedInputs:   1,
	plan.TopNPartitions:      1,
	plan.WindowPartitions:    1,
	plan.LatestRows:          1,
	plan.HeldRows:            1,
	plan.OpenSessions:        1,
	plan.RowsAheadOfClock:    1,
	plan.SourceOffsets:       1,
	plan.RelationRows:        1,
}

// firstVersion is that of every function that has never changed.
const firstVersion = 1

// functionVersions has the functions whose results have changed, under the names that functionsOf gives.
//
// Raise one whenever it gives another value or error for some input, or its accumulator is stored
// differently. A view retracts a row by computing it again, so it would otherwise retract a row
// that it never emitted.
var functionVersions = map[string]int{
	zoneRules:      len(zoneReleases),
	zonesInColumns: len(zoneReleases),

	"to_number":     2,
	infiniteOffsets: 2,
	romanIntervals:  2,
	parsedFractions: 2,
	objectsOfPairs:  2,
	"format_type":   2,
	regtypeNames:    2,
	oneByteTexts:    2,
	timesInColumns:  2,
	quotedRows:      2,
}

// zoneReleases lists each types.ZoneDataVersion that there has been, oldest first.
var zoneReleases = []string{"2026a"}

func functionVersion(name string) int { return max(functionVersions[name], firstVersion) }

// Versions spells out every version of this release. Two roles can share a job only if they agree
// on it, so a test has the protocol version rise with it.
func Versions() string { return fmt.Sprint(layoutVersions, functionVersions) }
