package statetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// A Describer writes ops and messages as text. It learns relations' names from the ops that it describes.
type Describer struct {
	// Ordinals shows epochs as e1, e2 and so on, in order of first appearance.
	Ordinals bool

	names  map[catalog.ID]string
	epochs []state.Epoch
}

// Epoch returns an epoch's text.
func (d *Describer) Epoch(epoch state.Epoch) string {
	if !d.Ordinals {
		return fmt.Sprint(epoch)
	}
	if !slices.Contains(d.epochs, epoch) {
		d.epochs = append(d.epochs, epoch)
	}
	return fmt.Sprint("e", slices.Index(d.epochs, epoch)+1)
}

func (d *Describer) list(ids []catalog.ID) string {
	var names []string
	for _, id := range ids {
		names = append(names, d.names[id])
	}
	return strings.Join(names, ",")
}

// Op describes an op.
func (d *Describer) Op(op state.Op) string {
	switch {
	case op.Lead != nil:
		return fmt.Sprintf("lead term=%d %s", op.Lead.Term, op.Lead.Address) + when(op.Lead.Resigned, " resigned")
	case op.Alter != nil:
		return d.change(op.Alter.Change)
	case op.Transaction != nil:
		var tables []catalog.ID
		for _, write := range op.Transaction.Writes {
			tables = append(tables, write.Table)
		}
		return fmt.Sprintf("write %s at %s", d.list(tables), d.Epoch(op.Transaction.Epoch))
	case op.Cut != nil:
		return "cut " + d.Epoch(op.Cut.Epoch) + when(len(op.Cut.Ticks) > 0, " ticks="+d.list(op.Cut.Ticks))
	case op.Commit != nil:
		commit := op.Commit
		return fmt.Sprintf("commit %s at %s", d.names[commit.Job], d.Epoch(commit.Epoch)) +
			when(len(commit.Log) > 0, " changed") + when(commit.Backfill != nil, " backfilling")
	case op.Fail != nil:
		return fmt.Sprintf("fail %s: %s", d.names[op.Fail.Job], op.Fail.Error.Code)
	case op.Net != nil:
		return fmt.Sprintf("net %s from %s through %s", d.names[op.Net.Job], d.Epoch(op.Net.Epochs.From), d.Epoch(op.Net.Epochs.To))
	case op.Reread != nil:
		return "reread " + d.names[op.Reread.Job]
	case op.SetCrashes != nil:
		crashes := op.SetCrashes.Crashes
		return fmt.Sprintf("crashes %s=%d", d.names[op.SetCrashes.Job], crashes.Count) + when(crashes.OnProbation, " probation")
	case op.Compact != nil:
		return "compact " + d.names[op.Compact.Job]
	case op.Replace != nil:
		return fmt.Sprintf("replace %s at %s", d.names[op.Replace.View], d.Epoch(op.Replace.Epoch))
	case op.Forget != nil:
		return fmt.Sprintf("forget %s through %s", d.names[op.Forget.Job], d.Epoch(op.Forget.Floor))
	case op.DropFormer != nil:
		return fmt.Sprintf("drop the rows of %s from before %s", d.names[op.DropFormer.Job], d.Epoch(op.DropFormer.Until))
	case op.TakeRowIDs != 0:
		return fmt.Sprintf("take %d row ids", op.TakeRowIDs)
	default:
		panic("statetest: this op has no description")
	}
}

func (d *Describer) change(change *catalog.Change) string {
	if len(change.Drop) > 0 {
		return "drop " + d.list(change.Drop)
	}
	if d.names == nil {
		d.names = map[catalog.ID]string{}
	}
	var ids []catalog.ID
	paused := false
	for _, r := range change.Relations {
		d.names[r.ID] = r.Name
		ids = append(ids, r.ID)
		paused = paused || r.Job.Paused
	}
	return "define " + d.list(ids) + when(paused, " paused")
}

// Message describes a message from the leader.
func (d *Describer) Message(m protocol.FromMeta) string {
	switch {
	case m.Welcome != nil:
		return fmt.Sprintf("welcome term=%d", m.Welcome.Session.Term)
	case m.Entry != nil:
		return fmt.Sprintf("entry %d", m.Entry.Index)
	case m.Reply != nil && m.Reply.Error != nil:
		return fmt.Sprintf("reply %d: %s", m.Reply.ID, m.Reply.Error.Code)
	case m.Reply != nil:
		admitted := len(m.Reply.Admitted)
		return fmt.Sprintf("reply %d", m.Reply.ID) + when(m.Reply.Stale, ": stale") + when(admitted > 0, fmt.Sprintf(", %d admitted", admitted))
	case m.Start != nil:
		return fmt.Sprintf("start %s on %v", d.names[m.Start.Run.Job], m.Start.Actors)
	case m.Stop != nil:
		return "stop " + d.names[m.Stop.Job]
	case m.Step != nil:
		return d.step(m.Step)
	case m.StartListing != nil:
		return "list " + d.names[m.StartListing.Source]
	case m.StopListing != nil:
		return "stop listing for " + d.names[m.StopListing.Job]
	case m.Splits != nil:
		var ids []string
		for _, split := range m.Splits.Splits {
			ids = append(ids, split.ID)
		}
		return fmt.Sprintf("splits %v", ids)
	case m.Task != nil && m.Task.Compaction != nil:
		return fmt.Sprintf("task %d: merge %d runs", m.Task.ID, len(m.Task.Compaction.Inputs))
	case m.Task != nil && m.Task.Sum != nil:
		return fmt.Sprintf("task %d: net %s", m.Task.ID, m.Task.Sum.Relation.Name)
	case m.Task != nil && m.Task.Difference != nil:
		return fmt.Sprintf("task %d: write %s", m.Task.ID, m.Task.Difference.Relation.Name)
	case m.ReadOnly:
		return "read-only"
	default:
		panic("statetest: this message has no description")
	}
}

func (d *Describer) step(step *protocol.Step) string {
	var changed []catalog.ID
	for _, changes := range step.Changes {
		changed = append(changed, changes.Relation)
	}
	return fmt.Sprintf("step %s at %s", d.names[step.Run.Job], d.Epoch(step.Epoch)) +
		when(len(step.Writes) > 0, fmt.Sprintf(" writes=%d", len(step.Writes))) +
		when(len(changed) > 0, " changes="+d.list(changed))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
