package stream

import (
	"slices"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/dense"
	"github.com/freshet-db/freshet/db/stream/multiset"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/types"
)

func (in *sortedInput) percentileOf(group int32, into *types.Vector) (*sqlerr.Error, error) {
	values := in.valuesOf(group)
	if values.Len() == 0 {
		into.AppendNull()
		return nil, values.err
	}
	failure := in.percentile(values.fractions(), values, into)
	return failure, values.err
}

// prefetchPercentiles reads where the groups' NULLs begin or end. Then it tries each percentile on made-up values,
// to learn its positions, and reads those.
func (in *sortedInput) prefetchPercentiles(groups []int32) error {
	groups = slices.DeleteFunc(slices.Clone(groups), func(group int32) bool { return !in.sets.MayReadPages(group) })
	boundary := in.nullBoundary()
	if err := in.sets.Prefetch(len(groups), func(i int) (int32, []byte, []byte) { return groups[i], boundary, nil }); err != nil {
		return err
	}
	var trial positionRecorder
	results := types.NewVector(in.resultType, 0)
	for _, group := range groups {
		trial.groupValues = in.valuesOf(group)
		if trial.Len() > 0 {
			_ = in.percentile(trial.fractions(), &trial, results) // the real computation reports a failure
		}
		if trial.err != nil {
			return trial.err
		}
	}
	return in.sets.PrefetchPositions(len(trial.groups), func(i int) (int32, int64) { return trial.groups[i], trial.positions[i] })
}

// A positionRecorder notes which values of each group are asked for, and reads none.
type positionRecorder struct {
	*groupValues
	groups    []int32
	positions []int64
}

func (r *positionRecorder) Datum(i int) types.Datum {
	r.groups = append(r.groups, r.group)
	r.positions = append(r.positions, r.within.Start+int64(i))
	return types.Null
}

// nullBoundary returns a sort key that parts the NULLs from the other values.
func (in *sortedInput) nullBoundary() []byte {
	null := types.AppendDatumKey(nil, in.columns[len(in.columns)-1], types.Null, in.orders[0])
	if in.orders[0].NullsFirst {
		return opstate.PrefixEnd(null)
	}
	return null
}

// valuesOf's result, and the values that it gives, last until the next call.
func (in *sortedInput) valuesOf(group int32) *groupValues {
	dense.Truncate(in.decoded...)
	boundary, err := in.sets.PeersStart(group, multiset.Current, in.nullBoundary())
	values := &groupValues{in: in, group: group, within: dense.Between(0, boundary), err: err}
	if in.orders[0].NullsFirst {
		values.within = dense.Between(boundary, in.sets.Size(group, multiset.Current))
	}
	return values
}

// groupValues is the WITHIN GROUP values of one group that are not NULL. After a failed read, it gives NULLs.
type groupValues struct {
	in     *sortedInput
	group  int32
	within dense.Span
	err    error
}

func (g *groupValues) Len() int { return int(g.within.Len()) }

func (g *groupValues) Datum(i int) types.Datum { return g.input(i, len(g.in.columns)-1) }

// fractions returns the first direct argument, which every row has.
func (g *groupValues) fractions() types.Datum { return g.input(0, 0) }

func (g *groupValues) input(i, column int) types.Datum {
	var e multiset.Entry
	if g.err == nil {
		e, g.err = g.in.sets.At(g.group, multiset.Current, g.within.Start+int64(i))
	}
	if g.err == nil {
		g.err = g.in.decoder.DecodeInto(g.in.decoded, [][]byte{e.Row})
	}
	if g.err != nil {
		return types.Null
	}
	values := g.in.decoded[column]
	return values.Datum(values.Len() - 1)
}
