package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// This file makes a job read each source once, however often the query names it. With several uses, one
// fragment reads the columns of them all, and each use is an exchange from it:
//
//	SELECT a FROM s UNION ALL SELECT b FROM s      where s is a source
//
//	Fragment 1
//	  Union
//	    Project a
//	      Exchange from fragment 0 by: a, b
//	    Project b
//	      Exchange from fragment 0 by: a, b
//	Fragment 0
//	  Source s (a, b)

// sourceReads is how often a job uses one source, and the positions of all the columns that it reads.
type sourceReads struct {
	uses      int
	positions []int
	// fragment is set once the reading fragment exists.
	fragment *int
}

func (p *planner) findSources(n *node) {
	for _, input := range n.inputs {
		p.findSources(input)
	}
	if n.op != opScan || n.relation.Kind != catalog.Source {
		return
	}
	reads := p.sources[n.relation.ID]
	if reads == nil {
		reads = &sourceReads{}
		p.sources[n.relation.ID] = reads
	}
	reads.uses++
	reads.positions = setOf(reads.positions...).with(n.positions...).list()
}

func (p *planner) lowerSource(n *node) flow {
	read := func(positions []int, columns []column) flow {
		f := p.emit(plan.Node{Source: &plan.Source{Relation: n.relation.ID, Columns: positions}}, columns)
		f.readsSource = true
		return f
	}
	reads := p.sources[n.relation.ID]
	if reads == nil || reads.uses == 1 {
		return read(n.positions, n.defines)
	}
	columns := mapped(reads.positions, func(position int) column {
		if i := slices.Index(n.positions, position); i >= 0 {
			return n.defines[i]
		}
		return p.newColumn(n.relation.Columns[position].Name, n.relation.Columns[position].Type)
	})
	if reads.fragment == nil {
		reads.fragment = new(p.addFragment(read(reads.positions, columns)))
	}
	sourceExchange := p.emit(plan.Node{Exchange: &plan.Exchange{Fragment: *reads.fragment}}, columns)
	sourceExchange.node.Exchange.Keys = sourceExchange.positions(p.spreadingKeys(columns))
	f := sourceExchange
	f.sourceExchange = &sourceExchange
	return f
}
