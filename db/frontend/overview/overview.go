// Package overview says how jobs are doing. It joins the durable state with what the meta leader knows of the
// moment: what each job reads, what holds it up, and how far it has come.
//
// It only computes, from what New is given, and changes none of that. It checks no privileges, so the caller
// decides what a user may see.
package overview

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

// Cluster is the leader's status together with the durable state.
type Cluster struct {
	*protocol.Status
	State *state.State
	// JobViews has the jobs of State, in order of id.
	JobViews []*JobView
}

// New joins a state and a status. A job that the status does not know, or knows by an earlier plan, has an empty one.
func New(s *state.State, status *protocol.Status) *Cluster {
	m := &Cluster{Status: status, State: s}
	for _, job := range s.Jobs() {
		j := &JobView{Job: job, Cluster: m, Relation: s.Catalog.Relation(job.ID)}
		i, known := slices.BinarySearchFunc(status.Jobs, job.ID, func(s protocol.JobStatus, id catalog.ID) int {
			return cmp.Compare(s.ID, id)
		})
		if known && status.Jobs[i].FirstFragment == job.FirstFragment {
			j.Status = status.Jobs[i]
		}
		m.JobViews = append(m.JobViews, j)
	}
	return m
}

func (m *Cluster) job(id catalog.ID) *JobView {
	byID := func(j *JobView, id catalog.ID) int {
		return cmp.Compare(j.ID, id)
	}
	if i, ok := slices.BinarySearchFunc(m.JobViews, id, byID); ok {
		return m.JobViews[i]
	}
	return nil
}

// SchemaOf returns a relation's schema.
func (m *Cluster) SchemaOf(r *catalog.Relation) *catalog.Schema {
	return m.State.Catalog.Schema(r.Schema)
}

// Qualified returns a relation's name after its schema's, without quotes.
func (m *Cluster) Qualified(r *catalog.Relation) string { return m.SchemaOf(r).Name + "." + r.Name }
