package optimize

import (
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/types"
)

// placement says on which actors the rows of a job's flow are. A one-shot plan ignores it.
type placement struct {
	// single flows are in a fragment with one actor.
	single bool
	// hashed, unless empty, has a set of equal columns for each value that picks a row's vnode.
	hashed []set
	// readsSource is set once the fragment has its one Source leaf.
	readsSource bool
	// tap, if set, is the flow's only leaf, an exchange on whose keys nothing relies yet.
	tap *flow
}

func hashedOn(keys []column) placement {
	return placement{single: len(keys) == 0, hashed: mapped(keys, func(c column) set { return setOf(c) })}
}

// hashedWithin returns candidates whose hash already places the rows, or nil.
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

func (w placement) renamed(from, to []column) placement {
	w.tap = nil
	w.hashed = mapped(w.hashed, func(equal set) set {
		return setOf(elements(to, filtered(upTo(len(from)), func(i int) bool { return equal.has(from[i]) }))...)
	})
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
	if f.tap != nil && len(keys) > 0 && setOf(keys...).within(setOf(f.tap.columns...)) {
		f.tap.node.Exchange.Keys = f.tap.positions(keys)
	} else {
		f = p.emit(plan.Node{Exchange: &plan.Exchange{Fragment: p.addFragment(f), Keys: f.positions(keys)}}, f.columns)
	}
	f.placement = hashedOn(keys)
	return f
}

// colocate brings the rows with equal keys to one actor, and returns the keys that pick it.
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
