package meta

import (
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/meta/protocol"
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
			source := l.head.Catalog.Relation(node.Source.Relation)
			l.tasks.Go(l.env, "meta discover splits", func() { l.discover(d, source, r.stopped) })
		})
	}
}

func (l *leader) discover(d *discovery, relation *catalog.Relation, stopped *env.Cancel) {
	source, err := registry.OpenSource(l.env, relation)
	if err != nil {
		l.events.Put(func() { l.handleFailed(protocol.Failure(d.run, err)) })
		return
	}
	for failing := false; stopped.Err() == nil; {
		splits, err := source.Splits()
		if err == nil {
			d.deal(splits)
		} else {
			// A job that is past its backfill keeps running for its other inputs.
			l.events.Put(func() {
				if job := l.head.Job(d.run.Job); job != nil && job.Backfill != nil {
					l.handleFailed(protocol.Failure(d.run, err))
				}
			})
			if !failing {
				l.events.Put(func() { l.record(protocol.JobFailed, d.run.Job, "cannot list source %q: %v", relation.Name, err) })
			}
		}
		failing = err != nil
		_ = env.Pause(l.env, stopped, registry.PollInterval(relation)) // the loop checks for a stop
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
