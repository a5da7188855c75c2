package builtin

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/types"
)

// approx_count_distinct uses the sketch of Flajolet and Martin. A value's hash picks a cell of a grid: any column
// alike, and the first level with a chance of 1/2, the second of 1/4, and so on. The number of cells that are taken
// grows with the logarithm of the number of distinct values, and so tells that number to about 0.5%.
//
// Cells are counted as by count(DISTINCT), so a row can be retracted and a change touches one cell.
// Views store cells, so the hash and the grid must never change.

const (
	sketchColumnBits = 14
	sketchColumns    = 1 << sketchColumnBits
	sketchLevels     = 64 - sketchColumnBits
)

func init() {
	expr.Define("sketch cell(any) int4", sketchCells, expr.NeverFails)
	expr.Define("sketch estimate(int8) int8", expr.Lift1(estimateDistinct), expr.NeverFails)
}

// sketchCells hashes keys, which are the same for equal values such as 2.5 and 2.50.
func sketchCells(c *expr.CallSite) {
	keys := types.NewVector(types.Bytea, c.Rows)
	types.EncodeKeys(keys, []*types.Vector{c.Args[0].Vector}, nil, c.Rows)
	cells := c.Ints()
	for row := range cells {
		hash := xxh3.Hash(keys.Bytes(row))
		level := min(bits.LeadingZeros64(hash), sketchLevels-1)
		cells[row] = int64(level*sketchColumns) + int64(hash%sketchColumns)
	}
}

// estimateDistinct returns the number of values that is expected to take so many cells, by Newton's method.
func estimateDistinct(_ *expr.CallSite, taken int64) (int64, error) {
	const mostValues = 1 << 62
	values := float64(max(taken, 0))
	for values < mostValues {
		expected, slope := expectedCells(values)
		// The curve is concave, so each step falls short and the steps end.
		step := (float64(taken) - expected) / slope
		if step < 0.01+values/1e9 {
			break
		}
		values += step
	}
	return int64(math.Round(min(values, mostValues))), nil
}

// expectedCells returns how many cells some distinct values take on average, and how fast that grows.
func expectedCells(values float64) (cells, slope float64) {
	chance := 1.0 / sketchColumns
	for range sketchLevels {
		chance /= 2
		// The conversions keep a processor from fusing operations, which would round otherwise.
		taken := takenShare(float64(values * chance))
		cells += float64(sketchColumns * taken)
		slope += float64(sketchColumns * chance * (1 - taken))
	}
	return cells, slope
}

// takenShare returns 1 - e^-hits: the share of cells that are taken, if each is hit so often on average.
// It uses only basic arithmetic, since a view must get the same result on every machine.
func takenShare(hits float64) float64 {
	if hits > 1e-4 {
		half := takenShare(hits / 2)
		return float64(half * (2 - half))
	}
	return float64(hits * (1 - hits/2))
}
