package rangejoin

import (
	"bytes"
	"slices"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

// This file carries out a plan.Shift. Given x > avg, and the changes -(avg 10) +(avg 12), an x of 15 would be
// retracted and inserted again. So both changes are narrowed to the points above 10 and up to 12.

// A shift is a compiled plan.Shift.
type shift struct {
	spec          plan.Shift
	steady, tests []*expr.Program
}

// A difference is the points that can tell two rows apart.
type difference struct {
	// regions are in order, and do not overlap.
	regions []reach
	// inNulls says that the points which are NULL can too. Those that fail are always met.
	inNulls bool
}

// newShift returns nil if the input has none.
func newShift(n *plan.Node, input int) (*shift, error) {
	at := slices.IndexFunc(n.Join.Range.Shifts, func(s plan.Shift) bool { return s.Input == input })
	if at < 0 {
		return nil, nil
	}
	spec := n.Join.Range.Shifts[at]
	exprs := slices.Clone(spec.Steady)
	for _, test := range spec.Tests {
		exprs = append(exprs, test.Operand(input))
	}
	programs := make([]*expr.Program, len(exprs))
	for i, e := range exprs {
		var err error
		programs[i], err = expr.Compile(n.OverInput(e))
		if err != nil {
			return nil, err
		}
	}
	return &shift{spec: spec, steady: programs[:len(spec.Steady)], tests: programs[len(spec.Steady):]}, nil
}

// narrowShifts pairs retractions with insertions that are alike in all but the tests. Within a key, the first of
// each are paired, then the second, and so on, which keeps the two of a pair close.
func (b *batch) narrowShifts() error {
	s := b.own.shift
	firstRetraction := slices.IndexFunc(b.changes, func(c change) bool { return c.weight < 0 })
	if s == nil || firstRetraction <= 0 {
		return nil
	}
	values, err := s.evaluate(b.Host.Eval(), b.chunk)
	if err != nil {
		return err
	}
	// kinds numbers the changes that are alike, and unpaired has the insertions of each kind.
	var kinds opstate.KeyIndex
	var unpaired [][]*change
	var key []byte
	for i := range b.changes {
		c := &b.changes[i]
		if values.failed.Has(int(c.row)) {
			continue
		}
		key = opstate.AppendNumber(opstate.AppendNumber(key[:0], int64(c.id)), max(c.weight, -c.weight))
		kind := kinds.Number(types.AppendRow(key, values.steady, int(c.row)))
		unpaired = dense.Extend(unpaired, kinds.Len(), nil)
		switch alike := unpaired[kind]; {
		case c.weight > 0:
			unpaired[kind] = append(alike, c)
		case len(alike) > 0:
			b.Host.Probe("range_join.shifted")
			c.narrowed = s.between(values.tests, int(c.row), int(alike[0].row))
			alike[0].narrowed = c.narrowed
			unpaired[kind] = alike[1:]
		}
	}
	return nil
}

// shiftValues has a shift's expressions for each row of a chunk.
type shiftValues struct {
	// The tests' operands are encoded.
	steady, tests []*types.Vector
	// failed has the rows on which a steady expression fails.
	failed types.Bitmap
}

func (s *shift) evaluate(ctx *expr.Context, c *types.Chunk) (values shiftValues, err error) {
	for _, program := range s.steady {
		v, failed, err := program.Eval(ctx, c)
		if err != nil {
			return values, err
		}
		values.steady = append(values.steady, v)
		for _, failure := range failed {
			values.failed.Add(failure.Row)
		}
	}
	for _, program := range s.tests {
		v, err := encode(ctx, program, c)
		if err != nil {
			return values, err
		}
		values.tests = append(values.tests, v)
	}
	return values, nil
}

// between returns the points for which a test differs between two rows, or nil if that may be any.
func (s *shift) between(operands []*types.Vector, before, after int) *difference {
	d := &difference{}
	for i, test := range s.spec.Tests {
		a, b := operands[i].Bytes(before), operands[i].Bytes(after)
		switch {
		case bytes.Equal(a, failedValue) || bytes.Equal(b, failedValue) || isNull(a) != isNull(b) && !test.NullPasses:
			return nil
		case bytes.Equal(a, b):
		case test.Op == "=":
			d.regions = append(d.regions, reach{a, above(a)}, reach{b, above(b)})
		default:
			d.inNulls = d.inNulls || isNull(a) || isNull(b)
			a, b = s.cut(test, a), s.cut(test, b)
			d.regions = append(d.regions, reach{lesser(a, b), greater(a, b)})
		}
	}
	d.regions = merged(d.regions)
	return d
}

// cut returns where among the points an inequality turns, given the shifting side's operand. A NULL that passes
// puts it beyond them all.
func (s *shift) cut(test plan.Comparison, operand []byte) []byte {
	switch isLow := test.IsBelow(s.spec.Input); {
	case isNull(operand) && isLow:
		return openLow
	case isNull(operand):
		return openHigh
	case isLow == test.IsStrict():
		return above(operand)
	default:
		return operand
	}
}

// merged sorts regions, and joins those that overlap.
func merged(regions []reach) []reach {
	slices.SortFunc(regions, func(a, b reach) int { return bytes.Compare(a.from, b.from) })
	kept := regions[:0]
	for _, r := range regions {
		if last := len(kept) - 1; last >= 0 && bytes.Compare(r.from, kept[last].to) <= 0 {
			kept[last].to = greater(kept[last].to, r.to)
		} else {
			kept = append(kept, r)
		}
	}
	return kept
}
