package expr

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// maxScannedIntegers is the longest list of integers for which a scan beats hashing.
const maxScannedIntegers = 8

// compileIn looks the constants of an IN list up in a set, and compares with the other items one by one.
func compileIn(e *Expr) (node, error) {
	if e.Args[0].Type.Alias == types.Bpchar.Alias { // padding does not count
		e = e.withArgs(tabulate(len(e.Args), func(i int) *Expr { return retype(e.Args[i], types.Text) }))
	}
	set := &valueSet{}
	var others []*Expr
	subject := e.Args[0]
	for _, item := range e.Args[1:] {
		if item.Op == OpConst {
			set.add(item.Type, *item.Value)
		} else {
			others = append(others, item)
		}
	}
	value, err := compile(subject)
	if err != nil {
		return nil, err
	}
	items, err := compileAll(others)
	if err != nil {
		return nil, err
	}
	equals := exactOverload("=", []types.Type{subject.Type, subject.Type})
	shared := &sharedNode{}
	var terms []node
	if len(others) < len(e.Args)-1 {
		terms = append(terms, newCallNode(e, set.contains, NeverFails, shared))
	}
	for _, item := range items {
		terms = append(terms, newCallNode(e, equals.Kernel, NeverFails, shared, item))
	}
	if len(terms) == 1 {
		return &inNode{value, shared, terms[0]}, nil
	}
	return &inNode{value, shared, &connectiveNode{terms: terms, decisive: 1, eager: true}}, nil
}

// inNode evaluates the value to the left of IN once. The comparisons in test all read it through shared.
type inNode struct {
	value  node
	shared *sharedNode
	test   node
}

func (n *inNode) eval(in input) (r result, err error) {
	n.shared.result, err = n.value.eval(in)
	if err != nil {
		return result{}, err
	}
	r, err = n.test.eval(in)
	n.shared.result = result{}
	return r, err
}

// sharedNode repeats a result that was computed for the same input.
type sharedNode struct{ result result }

func (n *sharedNode) eval(input) (result, error) { return n.result, nil }

// valueSet holds the constants of an IN list: integers as they are, text by its bytes, others by their keys.
type valueSet struct {
	integers []int64
	hashed   map[int64]bool
	keys     map[string]bool
	hasNull  bool
	key      []byte
}

func (s *valueSet) add(t types.Type, d types.Datum) {
	if s.keys == nil {
		s.hashed, s.keys = map[int64]bool{}, map[string]bool{}
	}
	switch {
	case d.Null:
		s.hasNull = true
	case t.Layout() == types.LayoutInt:
		s.integers = append(s.integers, d.Int)
		s.hashed[d.Int] = true
	default:
		s.keys[string(s.keyOf(constant(t, d), 0))] = true
	}
}

func (s *valueSet) keyOf(o Operand, row int) []byte {
	if o.Type.ComparesAsBytes() {
		return o.BytesAt(row)
	}
	s.key = types.AppendKey(s.key[:0], o.Vector, row, types.Order{})
	return s.key
}

func (s *valueSet) contains(c *CallSite) {
	out := c.Ints()
	value := c.Args[0]
	switch {
	case value.Type.Layout() != types.LayoutInt:
		for row := range out {
			out[row] = types.Bit(s.keys[string(s.keyOf(value, row))])
		}
	case len(s.integers) <= maxScannedIntegers:
		for row, v := range value.Ints {
			out[row] = types.Bit(slices.Contains(s.integers, v))
		}
	default:
		for row, v := range value.Ints {
			out[row] = types.Bit(s.hashed[v])
		}
	}
	if s.hasNull {
		for row, found := range out {
			if found == 0 {
				c.Out.Nulls.Add(row)
			}
		}
	}
}
