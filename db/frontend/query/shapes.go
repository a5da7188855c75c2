package query

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sql/shape"
	"github.com/freshet-db/freshet/db/types"
)

// maxShapes bounds the plans that a session keeps without having been asked to.
const maxShapes = 64

// Shapes spares a session the parsing and planning of short statements that it keeps sending with other values.
// A shape gets a plan the second time that it is seen. Its zero value is empty.
type Shapes struct {
	known map[string]*shaped
	// prepared has statements that were prepared, by their text. Many drivers prepare one anew each time that they run it.
	prepared map[string]preparedBefore
	// knownBytes and preparedBytes are about what the two take.
	knownBytes, preparedBytes int64
}

type preparedBefore struct {
	parsed   parse.Statement
	declared []types.Type
	plan     *Plan
}

// shaped is what is known of one shape.
type shaped struct {
	// generic is the statement with parameters in place of literals, or nil while there is none.
	generic *Statement
	// literals are those that it was made from, and params has the position among them of each parameter.
	literals []shape.Literal
	params   []int
	// refusedBy is the key of the last plan that turned out not to serve other values.
	refusedBy planKey
}

var literalTypes = map[shape.Kind]types.Type{
	shape.Integer: types.Int32, shape.Bigint: types.Int64, shape.Decimal: types.Numeric, shape.String: types.Unknown,
}

// plainTypes are those whose values are read the same from a literal and from a parameter, whatever the catalog has.
var plainTypes = []types.Type{
	types.Bool, types.Int16, types.Int32, types.Int64, types.Float32, types.Float64, types.Numeric,
	types.Text, types.Varchar, types.UUID, types.Date, types.Timestamp, types.Timestamptz,
}

// Parse returns the statements of a simple query, and the parameters with which to run them.
func (ss *Shapes) Parse(text string, zone *time.Location) (statements []*Statement, params []types.Datum, err error) {
	key, literals, ok := shape.Of(text)
	known := ss.known[key]
	if known != nil && known.generic != nil {
		if params, fits := known.paramsFor(literals, zone); fits {
			st := &Statement{Source: text, Parsed: known.generic.Parsed, plan: known.generic.plan, shape: known, borrowed: true}
			return []*Statement{st}, params, nil
		}
	}
	parsed, err := parse.Parse(text)
	for _, statement := range parsed {
		statements = append(statements, &Statement{Source: text, Parsed: statement})
	}
	if !ok || len(parsed) != 1 {
		return statements, nil, err
	}
	switch n := syntax.Node(parsed[0]); {
	case n.GetTransactionStmt() != nil && len(literals) == 0:
		ss.add(key).generic = statements[0]
	case n == nil || syntax.PlannedNode(parsed[0]) != n:
	case known == nil:
		ss.add(key)
	case known.generic == nil:
		statements[0].shape = known
	}
	return statements, nil, nil
}

func (ss *Shapes) add(key string) *shaped {
	if ss.known == nil || len(ss.known) >= maxShapes {
		ss.known = map[string]*shaped{}
		ss.knownBytes = 0
	}
	ss.knownBytes += planBytes(key)
	ss.known[key] = &shaped{}
	return ss.known[key]
}

// planBytes returns about what the plan of a shape takes, once it has one.
func planBytes(key string) int64 { return 2<<10 + 64*int64(len(key)) }

// SizeBytes returns about how much memory the plans take.
func (ss *Shapes) SizeBytes() int64 { return ss.knownBytes + ss.preparedBytes }

// Forget drops all the plans.
func (ss *Shapes) Forget() { *ss = Shapes{} }

// Recall returns a statement that has yet to be prepared, with the plan that Remember was last given for it, or nil.
func (ss *Shapes) Recall(text string, declared []types.Type) *Statement {
	before, found := ss.prepared[text]
	if !found || !slices.EqualFunc(before.declared, declared, types.Type.Equal) {
		return nil
	}
	return &Statement{Source: text, Parsed: before.parsed, Params: declared, plan: before.plan}
}

// Remember keeps a short statement that has just been prepared, if its plan joins nothing.
func (ss *Shapes) Remember(st *Statement, declared []types.Type) {
	simple := st.plan != nil && st.plan.joinsNothing() && st.plan.key.draft == nil && syntax.PlannedNode(st.Parsed) == syntax.Node(st.Parsed)
	if len(st.Source) > shape.MaxTextBytes || !simple && syntax.Node(st.Parsed).GetTransactionStmt() == nil {
		return
	}
	if ss.prepared == nil || len(ss.prepared) > maxShapes {
		ss.prepared = map[string]preparedBefore{}
		ss.preparedBytes = 0
	}
	if _, found := ss.prepared[st.Source]; !found {
		ss.preparedBytes += st.KeptBytes
	}
	ss.prepared[st.Source] = preparedBefore{st.Parsed, declared, st.plan}
}

// paramsFor returns the parameters with which the generic statement does what one with these literals would.
// It leaves a value that is wrong to the parser and the binder, which say where.
func (s *shaped) paramsFor(literals []shape.Literal, zone *time.Location) (params []types.Datum, fits bool) {
	for i, literal := range literals {
		if literal.Value != s.literals[i].Value && !slices.Contains(s.params, i) {
			return nil, false
		}
	}
	params = make([]types.Datum, len(s.params))
	for i, position := range s.params {
		t, text := s.generic.plan.Bound.Params[i], literals[position].Value
		isTime := t.Kind == types.KindDate || t.Kind == types.KindTimestamp || t.Kind == types.KindTimestamptz
		if isTime && (text == "" || text[0] < '0' || text[0] > '9') {
			return nil, false // such as 'now'
		}
		value, err := types.ParseText(t, []byte(text), zone)
		if err != nil {
			return nil, false
		}
		params[i] = value
	}
	return params, true
}

// learn plans the generic form of a statement that has just got a plan of its own. If that fails, or
// might be a worse plan, the shape stays without one.
func (s *shaped) learn(sc *scope.Scope, text string, own *Plan) {
	if own.key == s.refusedBy || own.key.draft != nil || own.provisional {
		return
	}
	s.refusedBy = own.key
	parsed, err := parse.Parse(text)
	if err != nil || !own.servesAnyValues(sc) {
		return
	}
	_, s.literals, _ = shape.Of(text)
	s.params = shape.Parameterize(syntax.Node(parsed[0]), s.literals)
	generic := &Statement{Parsed: parsed[0], Prepared: true}
	for _, position := range s.params {
		generic.Params = append(generic.Params, literalTypes[s.literals[position].Kind])
	}
	p, err := PlanStatement(sc, generic)
	unusual := func(t types.Type) bool { return !slices.ContainsFunc(plainTypes, t.Equal) }
	if err == nil && p.looksUpAs(own) && !slices.ContainsFunc(p.Bound.Params, unusual) {
		s.generic = generic
		s.refusedBy = planKey{}
	}
}

// servesAnyValues reports whether a plan stays as good when its values and the sizes of its tables change. That is so
// if it joins nothing, and no index that might serve it is only for some values.
func (p *Plan) servesAnyValues(sc *scope.Scope) bool {
	computed := func(index *catalog.Relation) bool { return !index.Index.CopiesRows() }
	hasComputed := func(id catalog.ID) bool { return slices.ContainsFunc(sc.Catalog.Indexes(id), computed) }
	return p.joinsNothing() && !slices.ContainsFunc(p.Bound.Query.DependsOn, hasComputed)
}

// joinsNothing reports whether a plan has one stage, which reads at most one relation.
func (p *Plan) joinsNothing() bool {
	if p.root == nil || p.conflict != nil {
		return false
	}
	scans := 0
	p.root.Walk(func(n *plan.Node) {
		if n.Scan != nil || n.Source != nil {
			scans++
		}
	})
	return scans <= 1
}

// looksUpAs reports whether two plans reach the same relations in the same way.
func (p *Plan) looksUpAs(other *Plan) bool {
	return p.onlyLooksUp == other.onlyLooksUp && slices.Equal(p.scanned, other.scanned)
}

// giveBack has a statement whose borrowed plan no longer holds parse its own text.
func (st *Statement) giveBack() error {
	st.shape.generic = nil
	st.borrowed = false
	parsed, err := parse.Parse(st.Source)
	if err == nil {
		st.Parsed = parsed[0]
	}
	return err
}
