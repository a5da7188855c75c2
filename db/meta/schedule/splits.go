package schedule

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/meta/term"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// sourceSplits assigns the splits of one Source node of a run to its actors, in turn. The assignment
// is not stored: offsets are kept by split, so the next run may assign them differently.
//
// The compute node of the first actor lists the splits, so the leader never reaches the source itself.
type sourceSplits struct {
	node     int
	relation catalog.ID
	actors   term.Sessions
	// inOrder says that the order of files matters to the job. The first actor then reads them all.
	inOrder bool
	// actorOf maps a split's id to its actor. It is nil until the first listing.
	actorOf map[string]int
	// arrivals is nil unless the job rejects the source's late rows.
	arrivals *arrivals
	// failing says that the last listing failed.
	failing bool
}

func (s *sourceSplits) lister() *term.Session { return s.actors[0] }

// source returns the splits of a Source node.
func (r *run) source(node int) *sourceSplits {
	return r.sources[slices.IndexFunc(r.sources, func(other *sourceSplits) bool { return other.node == node })]
}

func (r *run) startListing(in *catalog.Catalog) {
	inOrder := dependsOnOrder(in, r.id.Job)
	for number, fragment := range r.plan.Fragments {
		fragment.Root.Walk(func(node *plan.Node) {
			if node.Source == nil {
				return
			}
			source := &sourceSplits{node: node.ID, relation: node.Source.Relation, actors: r.placement[number], inOrder: inOrder}
			if w := in.Relation(source.relation).Watermark; w != nil && r.plan.CountsOnWatermark(node) {
				source.arrivals = &arrivals{idleTimeout: w.IdleTimeout()}
			}
			r.sources = append(r.sources, source)
			request := &protocol.StartListing{Run: r.id, Node: node.ID, Source: source.relation, InOrder: inOrder}
			source.lister().Conn.Send(protocol.FromMeta{StartListing: request})
		})
	}
}

func (r *run) stopListing() {
	for _, source := range r.sources {
		source.lister().Conn.Send(protocol.FromMeta{StopListing: &r.id})
	}
}

// HandleListed assigns the splits that a compute node has listed, or notes why it could not list them.
func (s *Scheduler) HandleListed(listed *protocol.Listed) {
	r := s.runs.find(listed.Run)
	if r == nil {
		return
	}
	source := r.source(listed.Node)
	job := s.host.Head().Job(r.id.Job)
	wasFailing := source.failing
	source.failing = listed.Failed != nil
	switch {
	case listed.Failed == nil:
		if wasFailing {
			r.noteListingError(source, "")
		}
		if source.arrivals != nil {
			listed = source.arrivals.take(*listed, s.env.Now(), r.steps.checkpoint)
		}
		if listed != nil {
			source.assign(listed)
		} else {
			s.agenda.add(job.ID)
			r.steps.wantNext(true, s.host.Now())
		}
	case job.Backfill != nil || job.Loading:
		s.HandleFailed(listed.Failed)
	default:
		// A job that is past its creation keeps running, for its other inputs and its known splits.
		if !wasFailing {
			s.env.Probe("meta.listing_failed")
			s.host.Record(protocol.JobFailed, job.ID, "cannot list source %q: %s", nameOf(s.host, source.relation), listed.Failed.Message)
		}
		r.noteListingError(source, listed.Failed.Message)
	}
}

// assign passes new and changed splits on to their actors. After the first listing every actor gets
// a message, so that one with no splits knows that it has none.
func (s *sourceSplits) assign(listed *protocol.Listed) {
	first := s.actorOf == nil
	if first {
		s.actorOf = map[string]int{}
	}
	messages := make([]protocol.Splits, len(s.actors))
	for _, split := range listed.Splits {
		actor, known := s.actorOf[split.ID]
		if s.inOrder && split.File.Name != "" {
			messages[actor].InOrder = true
		} else if !known {
			actor = len(s.actorOf) % len(s.actors)
			s.actorOf[split.ID] = actor
		}
		messages[actor].Splits = append(messages[actor].Splits, split)
	}
	for actor, message := range messages {
		if first || len(message.Splits) > 0 {
			message.Run = listed.Run
			message.Node = s.node
			message.Actor = actor
			s.actors[actor].Conn.Send(protocol.FromMeta{Splits: &message})
		}
	}
}

// noteListingError shows why a source cannot be listed. An empty message says that it can again.
func (r *run) noteListingError(source *sourceSplits, message string) {
	r.noteSourceStatus(protocol.SourceStatus{
		Run: r.id, Node: source.node, Actor: protocol.Listing,
		Splits: []protocol.SplitStatus{{Error: message}},
	})
}

func (r *run) noteSourceStatus(status protocol.SourceStatus) {
	sameActor := func(old protocol.SourceStatus) bool { return old.Node == status.Node && old.Actor == status.Actor }
	r.sourceStatuses = append(slices.DeleteFunc(r.sourceStatuses, sameActor), status)
}
