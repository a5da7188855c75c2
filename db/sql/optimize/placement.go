package optimize

import (
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// This file distributes a job. A join or aggregate needs the rows with equal keys on one actor. Unless they
// already are, the plan is cut into fragments there, with a hash exchange between them:
//
//	SELECT g, count(*) FROM t GROUP BY g
//
//	Fragment 1
//	  Aggregate count(*) group by: g
//	    Exchange from fragment 0 by: g
//	Fragment 0
//	  Scan t (g)

// placement says on which actors the rows of a job's flow are. A batch plan ignores it.
type placement struct {
	// single flows are in a fragment with one actor.
	single bool
	// hashed, unless empty, is the distribution key: the values whose hash is a row's vnode. Each value has
	// the set of all columns that hold it, such as both sides of an inner join's key.
	hashed []set
	// readsSource is set once the fragment has its one Source leaf.
	readsSource bool
	// sourceExchange, if set, is the flow's only leaf: an exchange from a shared source (source.go). Nothing
	// relies on its keys yet, so they can be changed to save a second exchange.
	sourceExchange *flow
}

func hashedOn(keys []column) placement {
	return placement{single: len(keys) == 0, hashed: mapped(keys, func(c column) set { return setOf(c) })}
}

// hashedWithin returns the distribution key as columns among the candidates, or nil if they do not cover it.
// If they do, rows that agree on the candidates are already on one actor.
func (w placement) hashedWithin(candidates []column) []column {
	var keys []column
	for _, equal := range w.hashed {
		i := slices.IndexFunc(candidates, equal.has)
		if i < 0 {
			return nil
		}
		keys = append(keys, candidates[i])
	}
	return keys
}

func (w placement) isHashedOn(keys []column) bool {
	return slices.EqualFunc(w.hashed, keys, set.has)
}

// renamed returns the placement once each column of from is known by the id at the same index of to.
func (w placement) renamed(from, to []column) placement {
	w.sourceExchange = nil
	w.hashed = mapped(w.hashed, func(equal set) set { return equal.renamed(from, to) })
	return w
}

// copiesOf returns the columns of a project that have the values of one of the given ones.
func copiesOf(columns set, project *node) (copies []column) {
	for i, e := range project.exprs {
		if c, ok := plainColumn(e); ok && columns.has(c) {
			copies = append(copies, project.defines[i])
		}
	}
	return copies
}

// addFragment ends a fragment with f and returns its number. Equal fragments, which come from
// the copies of a CTE, a view or a domain, run only once.
func (p *planner) addFragment(f flow) int {
	fragment := &plan.Fragment{Root: f.node, Single: f.single}
	encoded := string(must(cbor.Marshal(fragment)))
	number, ok := p.fragments[encoded]
	if !ok {
		number = len(p.job.Fragments)
		p.fragments[encoded], p.job.Fragments = number, append(p.job.Fragments, fragment)
	}
	return number
}

// exchange sends each row to the owner of its keys' vnode; with no keys, to a single actor.
func (p *planner) exchange(f flow, keys []column) flow {
	if f.sourceExchange != nil && len(keys) > 0 && setOf(keys...).within(setOf(f.sourceExchange.columns...)) {
		f.sourceExchange.node.Exchange.Keys = f.sourceExchange.positions(keys)
	} else {
		fragment := p.addFragment(f)
		f = p.emit(plan.Node{Exchange: &plan.Exchange{Fragment: fragment, Keys: f.positions(keys)}}, f.columns)
	}
	f.placement = hashedOn(keys)
	return f
}

// colocate brings the rows with equal keys to one actor, by an exchange if need be. It returns the flow and
// its distribution key, which may be only some of the keys.
func (p *planner) colocate(f flow, keys []column) (flow, []column) {
	if p.job == nil {
		return f, nil
	}
	if f.single {
		return f, keys
	}
	if distribution := f.hashedWithin(keys); distribution != nil {
		return f, distribution
	}
	return p.exchange(f, keys), keys
}

// alignJoin brings matching rows of both inputs to one actor. It returns the keys, in an order
// that saves an exchange if there is one, and the placement of the join's output.
func (p *planner) alignJoin(kind plan.JoinKind, inputs []flow, keys []joinKey) ([]joinKey, placement) {
	if p.job == nil || inputs[0].single && inputs[1].single {
		return keys, placement{single: true}
	}
	for side, input := range inputs {
		columns := keyColumns(keys, side)
		if existing := unique(input.hashedWithin(columns)); len(existing) == len(keys) {
			keys = elements(keys, mapped(existing, func(c column) int { return slices.Index(columns, c) }))
			break
		}
	}
	for side, input := range inputs {
		columns := keyColumns(keys, side)
		if input.single != (len(keys) == 0) || !input.isHashedOn(columns) {
			inputs[side] = p.exchange(input, columns)
		}
	}
	where := placement{single: len(keys) == 0}
	if kind != plan.Full {
		where.hashed = slices.Clone(inputs[0].hashed)
	}
	if kind == plan.Inner {
		for i := range where.hashed {
			where.hashed[i] = where.hashed[i].union(inputs[1].hashed[i])
		}
	}
	return keys, where
}

// gatherBranches makes the inputs of a union fit into one fragment, and returns its placement.
func (p *planner) gatherBranches(inputs []flow) (where placement) {
	if p.job == nil || every(inputs, func(f flow) bool { return f.single }) {
		return placement{single: true}
	}
	for i, input := range inputs {
		if input.single || input.readsSource && where.readsSource {
			inputs[i] = p.exchange(input, p.spreadingKeys(input.columns))
		}
		where.readsSource = where.readsSource || inputs[i].readsSource
	}
	return where
}

// spreadingKeys picks columns that are cheap to hash and likely to differ between rows.
func (p *planner) spreadingKeys(columns []column) []column {
	cheap := filtered(columns, func(c column) bool {
		t := p.columns[c].Type
		return t.Layout() != types.LayoutBytes && t.Kind != types.KindBool
	})
	if len(cheap) == 0 {
		return columns
	}
	return cheap
}
