package agg

import (
	"slices"

	"github.com/freshet-db/freshet/db/types"
)

// function is one aggregate. One without build is an aggregate of PostgreSQL's that is not supported.
type function struct {
	signature  signature
	build      func(Spec) Accumulator
	orderedSet bool
	makesJSON  bool
	percentile percentile
}

// A signature gives the types to which arguments are converted, and the result's type. Direct
// arguments come before those of WITHIN GROUP. It returns errNoOverload if they cannot fit.
type signature func(args []types.Type) (params []types.Type, result types.Type, err error)

var functions = withJSONAggregates(map[string]function{
	"count":       {signature: countSignature, build: newCounter},
	"sum":         {signature: sumSignature, build: newSum},
	"avg":         {signature: avgSignature, build: newSum},
	"min":         {signature: extremeSignature, build: newExtreme},
	"max":         {signature: extremeSignature, build: newExtreme},
	"any_value":   {signature: sameSignature, build: newAnyValue},
	"first_value": {signature: sameSignature, build: newFirstValue},
	"last_value":  {signature: sameSignature, build: newLastValue},

	"bool_and": {signature: fixed(types.Bool, types.Bool), build: countBits(inAll)},
	"every":    {signature: fixed(types.Bool, types.Bool), build: countBits(inAll)},
	"bool_or":  {signature: fixed(types.Bool, types.Bool), build: countBits(inAny)},
	"bit_and":  {signature: bitSignature, build: countBits(inAll)},
	"bit_or":   {signature: bitSignature, build: countBits(inAny)},
	"bit_xor":  {signature: bitSignature, build: countBits(inOdd)},

	"var_pop":     {signature: spreadSignature, build: spread{}.build},
	"var_samp":    {signature: spreadSignature, build: spread{lost: 1}.build},
	"variance":    {signature: spreadSignature, build: spread{lost: 1}.build},
	"stddev_pop":  {signature: spreadSignature, build: spread{root: true}.build},
	"stddev_samp": {signature: spreadSignature, build: spread{lost: 1, root: true}.build},
	"stddev":      {signature: spreadSignature, build: spread{lost: 1, root: true}.build},

	"regr_count":     {signature: fixed(types.Int64, types.Float64, types.Float64), build: newCounter},
	"covar_pop":      ofPairs(populationCovariance),
	"covar_samp":     ofPairs(sampleCovariance),
	"corr":           ofPairs(correlation),
	"regr_avgx":      ofPairs(meanOfX),
	"regr_avgy":      ofPairs(meanOfY),
	"regr_sxx":       ofPairs(squaresOfX),
	"regr_syy":       ofPairs(squaresOfY),
	"regr_sxy":       ofPairs(productsOfXY),
	"regr_slope":     ofPairs(slope),
	"regr_intercept": ofPairs(intercept),
	"regr_r2":        ofPairs(determination),

	"string_agg": {signature: stringSignature, build: newStringAgg},
	"array_agg":  {signature: arraySignature, build: newArrayAgg},

	"mode":              {signature: sameSignature, build: newMode, orderedSet: true},
	"percentile_disc":   percentile(discrete).function(discreteSignature),
	"percentile_cont":   percentile(continuous).function(continuousSignature),
	"approx_percentile": percentile(discrete).function(approximateSignature),

	"range_agg": {},
	"xmlagg":    {},
})

func ofPairs(s statistic) function {
	return function{signature: fixed(types.Float64, types.Float64, types.Float64), build: s.build}
}

func fixed(result types.Type, params ...types.Type) signature {
	return func([]types.Type) ([]types.Type, types.Type, error) { return params, result, nil }
}

// plain drops a type's modifier, and turns the type of an untyped literal into text.
func plain(t types.Type) types.Type {
	if t.Kind == types.KindUnknown {
		return types.Text
	}
	t = t.Underlying()
	t.Modifier = 0
	return t
}

// byKind returns the signature of an aggregate of one argument, whose kind decides the type of the result.
func byKind(results map[types.Kind]types.Type) signature {
	return func(args []types.Type) ([]types.Type, types.Type, error) {
		if len(args) != 1 {
			return nil, types.Unknown, errNoOverload
		}
		if args[0].Kind == types.KindUnknown {
			return nil, types.Unknown, errAmbiguous
		}
		result, ok := results[args[0].Kind]
		if !ok {
			return nil, types.Unknown, errNoOverload
		}
		return args, result, nil
	}
}

var (
	sumSignature = byKind(map[types.Kind]types.Type{
		types.KindInt16: types.Int64, types.KindInt32: types.Int64, types.KindInt64: types.Numeric, types.KindNumeric: types.Numeric,
		types.KindFloat32: types.Float32, types.KindFloat64: types.Float64, types.KindInterval: types.Interval,
	})
	avgSignature = byKind(map[types.Kind]types.Type{
		types.KindInt16: types.Numeric, types.KindInt32: types.Numeric, types.KindInt64: types.Numeric, types.KindNumeric: types.Numeric,
		types.KindFloat32: types.Float64, types.KindFloat64: types.Float64, types.KindInterval: types.Interval,
	})
	bitSignature = byKind(map[types.Kind]types.Type{
		types.KindInt16: types.Int16, types.KindInt32: types.Int32, types.KindInt64: types.Int64,
	})
)

func spreadSignature(args []types.Type) ([]types.Type, types.Type, error) {
	if len(args) == 1 && args[0].Kind == types.KindUnknown {
		return []types.Type{types.Float64}, types.Float64, nil
	}
	params, result, err := avgSignature(args)
	if result.Kind == types.KindInterval {
		err = errNoOverload
	}
	return params, result, err
}

func countSignature(args []types.Type) ([]types.Type, types.Type, error) {
	if len(args) == 0 {
		return nil, types.Int64, nil
	}
	return []types.Type{plain(args[0])}, types.Int64, nil
}

func sameSignature(args []types.Type) ([]types.Type, types.Type, error) {
	if len(args) == 0 {
		return nil, types.Unknown, errNoOverload
	}
	return []types.Type{plain(args[0])}, plain(args[0]), nil
}

func extremeSignature(args []types.Type) ([]types.Type, types.Type, error) {
	params, result, err := sameSignature(args)
	if !result.Comparable() {
		return nil, result, errNoOverload
	}
	if result.Kind == types.KindText && result.Alias != types.Bpchar.Alias {
		result = types.Text
	}
	return params, result, err
}

func arraySignature(args []types.Type) ([]types.Type, types.Type, error) {
	params, elem, err := sameSignature(args)
	return params, types.ArrayOf(elem), err
}

func stringSignature(args []types.Type) ([]types.Type, types.Type, error) {
	t := types.Text
	if slices.ContainsFunc(args, func(t types.Type) bool { return t.Kind == types.KindBytea }) {
		t = types.Bytea
	}
	return []types.Type{t, t}, t, nil
}

func discreteSignature(args []types.Type) ([]types.Type, types.Type, error) {
	if len(args) != 2 {
		return nil, types.Unknown, errNoOverload
	}
	fraction := types.Float64
	value := plain(args[1])
	result := value
	for t := args[0]; t.Kind == types.KindArray; t = *t.Elem {
		fraction, result = types.ArrayOf(fraction), types.ArrayOf(result)
	}
	return []types.Type{fraction, value}, result, nil
}

func continuousSignature(args []types.Type) ([]types.Type, types.Type, error) {
	if len(args) == 2 && args[1].Kind != types.KindInterval {
		args = []types.Type{args[0], types.Float64}
	}
	return discreteSignature(args)
}

// approximateSignature takes a fraction and perhaps a relative error. The error is ignored, since the answer
// is exact.
func approximateSignature(args []types.Type) ([]types.Type, types.Type, error) {
	if len(args) != 2 && len(args) != 3 {
		return nil, types.Unknown, errNoOverload
	}
	return slices.Repeat([]types.Type{types.Float64}, len(args)), types.Float64, nil
}
