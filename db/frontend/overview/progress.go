package overview

import (
	"fmt"
	"math"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// Progress is how far some leaves of a job have read.
type Progress struct {
	// Done and Total count the rows of snapshots, and Consumed those of sources.
	Done, Total, Consumed int64
	// Scans says that some leaf reads a snapshot, and Unread that some leaf has not finished.
	Scans, Unread bool
}

// ProgressOf returns the progress of some leaves or, given none, of all.
func (j *JobView) ProgressOf(leaves ...int) (p Progress) {
	for _, in := range j.InputViews() {
		for _, leaf := range j.Cluster.State.BackfillProgress(j.Job) {
			if !slices.Contains(in.Leaves, leaf.Node) || len(leaves) > 0 && !slices.Contains(leaves, leaf.Node) {
				continue
			}
			unread := j.Backfill.Reads(leaf.Node)
			p.Unread = p.Unread || unread
			if j.IsSource(in.Relation) {
				p.Consumed += leaf.Done
				continue
			}
			p.Scans = true
			p.Done = p.Done + leaf.Done
			p.Total = p.Total + leaf.Done
			if unread { // the total is an estimate
				p.Total += max(leaf.Total-leaf.Done, 0)
			}
		}
	}
	if share := j.appliedShare(); share < 1 {
		p.Done = int64(share * float64(p.Done))
		p.Unread = true
	}
	return p
}

// appliedShare returns how much is done of the work that the rows read so far have caused. Reading a row is one
// unit of work, and so is resuming one that an exchange has deferred.
func (j *JobView) appliedShare() float64 {
	var done, waiting int64
	for _, leaf := range j.Cluster.State.BackfillProgress(j.Job) {
		done += leaf.Done
		j.Plan.Walk(func(node *plan.Node) {
			if node.ID == leaf.Node && node.Exchange != nil {
				waiting += leaf.Total - leaf.Done
			}
		})
	}
	if waiting == 0 {
		return 1
	}
	return float64(done) / float64(done+waiting)
}

// Percentage gives the share of the snapshots that has been read, and the counts of rows.
func (p Progress) Percentage() string {
	share := 1.0
	if p.Total > 0 {
		share = float64(p.Done) / float64(p.Total)
	} else if p.Unread {
		share = 0
	}
	return fmt.Sprintf("%.2f%% (%d/%d)", math.Floor(share*10000)/100, p.Done, p.Total)
}

// OrderedAfter says which other input the backfill order makes an input wait for, or is empty.
func (j *JobView) OrderedAfter(input *InputView) string {
	for _, first := range j.InputViews() {
		edge := catalog.BackfillEdge{First: first.Relation.ID, Then: input.Relation.ID}
		if slices.ContainsFunc(first.Leaves, j.Backfill.Reads) && slices.Contains(j.Options().BackfillOrder, edge) {
			return fmt.Sprintf("%q to be read first", first.Relation.Name)
		}
	}
	return ""
}
