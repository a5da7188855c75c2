package window

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const invalidArgumentForNthValue sqlerr.Code = "22016"

// candidates returns a call's values, and the rows whose value it may pick.
func (p *partition) candidates(c plan.WindowCall) (*types.Vector, subset) {
	values := p.Columns[c.Args[0]]
	return values, p.subset(func(row int) bool { return !c.IgnoreNulls || !values.IsNull(row) })
}

// distance returns a call's second argument, which is 1 if it has none.
func (p *partition) distance(c plan.WindowCall, row int) types.Datum {
	if len(c.Args) < 2 {
		return types.IntDatum(1)
	}
	return p.Columns[c.Args[1]].Datum(row)
}

// neighbour is lag and lead.
func neighbour(c plan.WindowCall) call {
	return func(p *partition, into *types.Vector) rowFunction {
		values, candidates := p.candidates(c)
		return func(row int) error {
			distance := p.distance(c, row)
			ahead := int(distance.Int)
			if c.Name == "lag" {
				ahead = -ahead
			}
			earlier := candidates.within(span{0, row})
			later := candidates.within(span{row + 1, p.Rows})
			switch {
			case distance.Null:
				into.AppendNull()
			case ahead == 0:
				into.AppendFrom(values, row)
			case ahead > 0 && ahead <= len(later):
				into.AppendFrom(values, int(later[ahead-1]))
			case ahead < 0 && -ahead <= len(earlier):
				into.AppendFrom(values, int(earlier[len(earlier)+ahead]))
			case len(c.Args) > 2:
				into.AppendFrom(p.Columns[c.Args[2]], row)
			default:
				into.AppendNull()
			}
			return nil
		}
	}
}

// frameValue is first_value, last_value and nth_value.
func frameValue(c plan.WindowCall, f *frame) call {
	return func(p *partition, into *types.Vector) rowFunction {
		values, candidates := p.candidates(c)
		return func(row int) error {
			nth := p.distance(c, row)
			if nth.Null {
				into.AppendNull()
				return nil
			}
			if nth.Int <= 0 {
				return sqlerr.New(invalidArgumentForNthValue, "argument of nth_value must be greater than zero")
			}
			bounds, err := f.bounds(p, row)
			runs := f.runs(p, row, bounds)
			skip := int(nth.Int) - 1
			if c.Name == "last_value" {
				skip = -1
				for _, run := range runs {
					skip += len(candidates.within(run))
				}
			}
			for _, run := range runs {
				rows := candidates.within(run)
				if skip >= 0 && skip < len(rows) {
					into.AppendFrom(values, int(rows[skip]))
					return err
				}
				skip -= len(rows)
			}
			into.AppendNull()
			return err
		}
	}
}
