package agg

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func update(a Accumulator, columns []types.Type, op types.Op, values []types.Datum) {
	c := types.NewChunk(columns, 1)
	c.AppendRow(op, values)
	a.Update(c.Columns, []int32{0}, []int32{0}, c.Ops)
}

func TestRetractionLeavesNoTrace(t *testing.T) {
	const floats = "0 -0 0.1 -2.5 3 1e300 -1e300 1e-300 5e-324 1.7e308 NaN Infinity -Infinity"
	for _, c := range []struct{ calls, columns, values string }{
		{"count sum avg stddev bit_and bit_or bit_xor", "int8", "0 1 -7 12 9223372036854775807 -9223372036854775808"},
		{"sum avg var_pop", "numeric", "0 1 2.5 2.50 -2.500 1e30 -1e-30 123456789012345678901.5 NaN Infinity -Infinity"},
		{"sum avg var_samp", "float8", floats},
		{"sum", "float4", "0.1 -0 3e38 -3e38 1e-40 NaN"},
		{"corr regr_intercept regr_count", "float8 float8", "1 2 -3.5 0.1 1e100 NaN"},
		{"sum avg", "interval", "1day -3mon 01:00:00 2000000000days 2500000000hours"},
		{"bool_and bool_or", "bool", "t f"},
	} {
		for name := range strings.FieldsSeq(c.calls) {
			t.Run(name+" "+c.columns, func(t *testing.T) {
				checkRetraction(t, name, named(strings.Fields(c.columns)...), append(strings.Fields(c.values), "NULL"))
			})
		}
	}
}

// checkRetraction compares a long history with the rows that it leaves, given in another order.
func checkRetraction(t *testing.T, name string, columns []types.Type, values []string) {
	s, _, err := resolve(name, columns)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	a := must(New(s))
	a.Grow(1)
	emptyBytes := a.SizeBytes()
	var held []string
	for step := 0; step < 1500 || len(held) > 0; step++ {
		if i := random.IntN(8); i < len(held) {
			update(a, columns, types.Delete, parseRow(columns, held[i]))
			held = slices.Delete(held, i, i+1)
		} else if step < 1500 {
			line := values[random.IntN(len(values))]
			for range columns[1:] {
				line += "|" + values[random.IntN(len(values))]
			}
			update(a, columns, types.Insert, parseRow(columns, line))
			held = append(held, line)
		}
		if step%7 == 0 {
			a = reloaded(a, s, 0)
		}
		fresh := must(New(s))
		fresh.Grow(1)
		for _, line := range slices.Backward(held) {
			update(fresh, columns, types.Insert, parseRow(columns, line))
		}
		if got, want := resultText(a, s, 0), resultText(fresh, s, 0); got != want {
			t.Fatalf("step %d, holding %q: %s, want %s", step, held, got, want)
		}
		if step%5 == 0 {
			checkMerge(t, s, columns, held, resultText(fresh, s, 0))
		}
	}
	if a.SizeBytes() != emptyBytes {
		t.Errorf("an emptied group counts %d bytes, want %d", a.SizeBytes(), emptyBytes)
	}
}

// checkMerge splits some rows between two groups, and merges those.
func checkMerge(t *testing.T, s Spec, columns []types.Type, lines []string, want string) {
	m := must(New(s)).(Merger)
	m.Grow(2)
	for i, line := range lines {
		if i == len(lines)/2 {
			m.Merge(1, 0)
			m.Reset(0)
		}
		update(m, columns, types.Insert, parseRow(columns, line))
	}
	m.Merge(1, 0)
	if got := resultText(m, s, 1); got != want {
		t.Fatalf("the halves of %q merge to %s, want %s", lines, got, want)
	}
}

func TestAddCopies(t *testing.T) {
	s := Spec{Name: "sum", Args: []types.Type{types.Int32}, Result: types.Int64}
	m := must(New(s)).(Merger)
	m.Grow(3)
	AddCopies(m, 0, [2]int32{1, 2}, []*types.Vector{types.Repeat(types.Int32, types.IntDatum(3), 1)}, 0, 1_000_000_000_001)
	if got := resultText(m, s, 0); got != "3000000000003" {
		t.Errorf("got %s", got)
	}
}

func TestFloatSumIsCorrectlyRounded(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		var sum floatSum
		exact := new(big.Rat)
		least := random.IntN(1800) - 1100
		width := 1 + random.IntN(150)
		for range 1 + random.IntN(12) {
			f := math.Ldexp(random.NormFloat64(), least+random.IntN(width))
			sum.add(f, 1)
			exact.Add(exact, new(big.Rat).SetFloat64(f))
		}
		if want, _ := exact.Float64(); sum.finite.float64() != want {
			t.Fatalf("sum = %g, want %g", sum.finite.float64(), want)
		}
	}
}

func TestManyFloatsAddUpAsTheyDoSingly(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, odd := range []float64{0, math.Copysign(0, -1), math.SmallestNonzeroFloat64, math.MaxFloat64, math.Inf(-1), math.NaN()} {
		values := types.Repeat(types.Float64, types.Datum{Float: math.Nextafter(2, 0)}, 2*binnedTerms)
		values.Append(types.Datum{Float: odd})
		for range 1000 {
			values.Append(types.Datum{Float: math.Ldexp(random.NormFloat64(), random.IntN(40)), Null: random.IntN(9) == 0})
		}
		var rows []int32
		for row := range values.Len() {
			rows = append(rows, int32(row))
		}
		var sum floatSum
		sum.addMany(values, rows)
		for row, f := range values.Floats {
			if !values.IsNull(row) {
				sum.add(f, -1)
			}
		}
		if sum.count != 0 || sum.rare != nil || sum.finite.float64() != 0 {
			t.Errorf("with %g, taking the terms away again leaves %+v", odd, sum)
		}
	}
}

func TestOrdinaryFloatsNeedNoHeap(t *testing.T) {
	var sum floatSum
	for cents := range 100_000 {
		sum.add(float64(cents*cents)/100, 1)
		if sum.heapBytes() != 0 {
			t.Fatalf("the sum went wide at term %d", cents)
		}
	}
}

func TestTruncatedStateIsAnError(t *testing.T) {
	columns := named("numeric")
	for _, name := range []string{"count", "sum", "stddev", "max", "array_agg"} {
		s, _, _ := resolve(name, columns)
		a := must(New(s))
		a.Grow(1)
		update(a, columns, types.Insert, parseRow(columns, "1.5"))
		update(a, columns, types.Insert, parseRow(columns, "1e30"))
		state := a.AppendState(nil, 0)
		for n := range state {
			if _, err := a.LoadState(state[:n], 0); !sqlerr.Is(err, sqlerr.DataCorrupted) {
				t.Errorf("%s, %d of %d bytes: %v", name, n, len(state), err)
			}
		}
	}
}
