package state

import (
	"encoding/binary"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/storage"
)

// History says which of a relation's changes its HistoryTable has. That is an LSM tree like any
// other, so compaction packs the epochs together however many there are:
//
//	epoch (8) | writer (4) | number (4)  ->  an encoded chunk of whole rows
type History struct {
	// Floor is the epoch after which no change is missing.
	Floor       Epoch        `cbor:"Floor"`
	Subscribers []Subscriber `cbor:"Subscribers"`
}

// Subscriber is a relation whose Feed keeps a history, and the epoch at which it was created.
type Subscriber struct {
	ID    catalog.ID `cbor:"ID"`
	Since Epoch      `cbor:"Since"`
}

// Forget raises the floor of a job's history, ahead of the compaction that drops what is below it.
type Forget struct {
	Job   catalog.ID `cbor:"Job"`
	Floor Epoch      `cbor:"Floor"`
}

// HistoryKey returns the key of a writer's nth chunk of an epoch.
func HistoryKey(epoch Epoch, writer, n int) []byte {
	key := binary.BigEndian.AppendUint64(nil, uint64(epoch))
	return binary.BigEndian.AppendUint64(key, uint64(writer)<<32|uint64(n))
}

// EpochOfHistoryKey reverses HistoryKey.
func EpochOfHistoryKey(key []byte) Epoch { return Epoch(binary.BigEndian.Uint64(key)) }

// Since returns the epoch at which a subscriber was created.
func (h *History) Since(id catalog.ID) Epoch {
	return h.Subscribers[h.indexOf(id)].Since
}

func (h *History) indexOf(id catalog.ID) int {
	return slices.IndexFunc(h.Subscribers, func(s Subscriber) bool { return s.ID == id })
}

// Retention returns how long a job's history is kept: as long as any subscriber asks.
func (s *State) Retention(job *Job) (longest Epoch) {
	for _, subscriber := range job.History.Subscribers {
		longest = max(longest, Epoch(s.Catalog.Relation(subscriber.ID).Feed.RetentionMicros))
	}
	return longest
}

// alterHistories starts and ends histories to match a change that has been applied to the catalog and the jobs.
func (e editor) alterHistories(change *catalog.Change) {
	dropped := func(subscriber Subscriber) bool { return slices.Contains(change.Drop, subscriber.ID) }
	if len(change.Drop) > 0 {
		for _, job := range e.state.Jobs() {
			if job.History != nil && slices.ContainsFunc(job.History.Subscribers, dropped) {
				e.unsubscribe(e.edit(job.ID), dropped)
			}
		}
	}
	for _, r := range change.Relations {
		if r.Feed != nil {
			e.subscribe(e.edit(r.Feed.Of), r.ID)
		}
	}
}

func (e editor) subscribe(job *Job, id catalog.ID) {
	var history History
	switch {
	case job.History != nil:
		history = *job.History
	case e.state.Frontiers().Of(job) < e.state.Epoch:
		history.Floor = e.state.Epoch // the steps that are under way were not told to keep their changes
	case job.Tree(RelationTable) == nil:
		history.Floor = 0 // it has never had a row
	default:
		history.Floor = max(job.Epoch, job.TruncatedAt) // it has not changed since
	}
	if history.indexOf(id) < 0 {
		history.Subscribers = append(slices.Clip(history.Subscribers), Subscriber{ID: id, Since: e.state.Epoch})
	}
	job.History = &history
}

func (e editor) unsubscribe(job *Job, dropped func(Subscriber) bool) {
	if remaining := slices.DeleteFunc(slices.Clone(job.History.Subscribers), dropped); len(remaining) > 0 {
		job.History = &History{Floor: job.History.Floor, Subscribers: remaining}
		return
	}
	job.History = nil
	if tree := job.Tree(HistoryTable); tree != nil {
		// With the serial kept, a compaction that is under way cannot mistake later runs for its inputs.
		job.Tables = slices.Clone(job.Tables)
		e.setTree(job, HistoryTable, &storage.Tree{Serial: tree.Serial})
	}
}

func (e editor) forget(op *Forget) {
	job := e.edit(op.Job)
	job.History = &History{Floor: op.Floor, Subscribers: job.History.Subscribers}
}
