package optimize

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
)

// sourceReads is how a job uses one source. It reads the source once, so with several uses one
// fragment reads the columns of them all, and each use is an exchange on that fragment.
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
	tap := p.emit(plan.Node{Exchange: &plan.Exchange{Fragment: *reads.fragment}}, columns)
	tap.node.Exchange.Keys = tap.positions(p.spreadingKeys(columns))
	f := tap
	f.tap = &tap
	return f
}
