package meta

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// A discovery lists one source's splits for one run, and deals them out to its actors in turn.
// The deal is not stored: offsets are kept by split, so the next run may deal differently.
type discovery struct {
	run    protocol.Run
	node   int
	actors []*session
	dealt  map[string]dealtSplit
}

type dealtSplit struct {
	connector.Split
	actor int
}

func (l *leader) discoverSplits(r *run) {
	for number, fragment := range r.plan.Fragments {
		fragment.Root.Walk(func(node *plan.Node) {
			if node.Source == nil {
				return
			}
			d := &discovery{run: r.id, node: node.ID, actors: r.placement[number]}
			in, source := l.head.Catalog, node.Source.Relation
			l.tasks.Go(l.env, "meta discover splits", func() { l.discover(d, in, in.Relation(source), r.stopped) })
		})
	}
}

func (l *leader) discover(d *discovery, in *catalog.Catalog, relation *catalog.Relation, stopped *env.Cancel) {
	source, err := l.options.Outside.OpenSource(l.env, stopped, in, relation)
	if err != nil {
		l.events.Put(func() { l.handleFailed(protocol.Failure(d.run, err)) })
		return
	}
	defer source.Close()
	for failures := 0; stopped.Err() == nil; {
		splits, err := source.Splits()
		if err != nil || failures > 0 {
			first := failures == 0
			l.events.Put(func() { l.noteListing(d, relation.Name, err, first) })
		}
		rest := source.PollInterval
		if err == nil {
			d.deal(splits)
			failures = 0
		} else {
			failures++
			rest = env.Backoff(l.env, failures+4)
		}
		_ = env.Pause(l.env, stopped, rest) // the loop checks for a stop
	}
}

// noteListing takes the error of a listing, or nil for one that ends an outage. A job that is past
// its backfill keeps running for its other inputs.
func (l *leader) noteListing(d *discovery, source string, err error, first bool) {
	if l.running(d.run) == nil {
		return
	}
	status := protocol.SplitStatus{}
	switch job := l.head.Job(d.run.Job); {
	case err == nil:
	case job.Backfill != nil || job.Loading:
		l.handleFailed(protocol.Failure(d.run, err))
	default:
		status.Error = err.Error()
		if first {
			l.env.Probe("meta.listing_failed")
			l.record(protocol.JobFailed, job.ID, "cannot list source %q: %v", source, err)
		}
	}
	l.noteSource(protocol.SourceStatus{Run: d.run, Node: d.node, Actor: protocol.Listing, Splits: []protocol.SplitStatus{status}})
}

func (l *leader) noteSource(status protocol.SourceStatus) {
	if r := l.running(status.Run); r != nil {
		r.readings = append(slices.DeleteFunc(r.readings, func(old protocol.SourceStatus) bool {
			return old.Node == status.Node && old.Actor == status.Actor
		}), status)
	}
}

func (d *discovery) deal(splits []connector.Split) {
	first := d.dealt == nil
	if first {
		d.dealt = map[string]dealtSplit{}
	}
	changed := make([][]connector.Split, len(d.actors))
	for _, split := range splits {
		known, ok := d.dealt[split.ID]
		if !ok {
			known.actor = len(d.dealt) % len(d.actors)
		}
		if known.Split != split {
			d.dealt[split.ID] = dealtSplit{split, known.actor}
			changed[known.actor] = append(changed[known.actor], split)
		}
	}
	for actor, s := range d.actors {
		if first || len(changed[actor]) > 0 {
			s.conn.Send(protocol.FromMeta{Splits: &protocol.Splits{Run: d.run, Node: d.node, Actor: actor, Splits: changed[actor]}})
		}
	}
}
