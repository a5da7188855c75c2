package window

import (
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const invalidArgumentForNtile sqlerr.Code = "22014"

// A ranking depends only on a row's place in its partition.
type ranking func(p *partition, row int) types.Datum

var rankings = map[string]ranking{
	"row_number": func(_ *partition, row int) types.Datum { return types.IntDatum(int64(row) + 1) },
	"rank":       func(p *partition, row int) types.Datum { return types.IntDatum(int64(p.peers(row).start) + 1) },
	"dense_rank": func(p *partition, row int) types.Datum { return types.IntDatum(int64(p.groupOf[row]) + 1) },
	"percent_rank": func(p *partition, row int) types.Datum {
		return types.Datum{Float: float64(p.peers(row).start) / float64(max(p.Rows-1, 1))}
	},
	"cume_dist": func(p *partition, row int) types.Datum {
		return types.Datum{Float: float64(p.peers(row).end) / float64(p.Rows)}
	},
}

func (r ranking) call(p *partition, into *types.Vector) rowFunction {
	return func(row int) error {
		into.Append(r(p, row))
		return nil
	}
}

// ntile splits a partition into buckets whose sizes differ by at most one, the larger first. As in PostgreSQL,
// the first argument that is not NULL gives their number, and later ones are not read.
func ntile(c plan.WindowCall) call {
	return func(p *partition, into *types.Vector) rowFunction {
		argument := p.Columns[c.Args[0]]
		size := int64(p.Rows)
		var buckets, bucket, room int64
		return func(row int) error {
			if buckets == 0 {
				if argument.IsNull(row) {
					into.AppendNull()
					return nil
				}
				buckets = argument.Ints[row]
				if buckets <= 0 {
					return sqlerr.New(invalidArgumentForNtile, "argument of ntile must be greater than zero")
				}
			}
			if room == 0 {
				bucket++
				room = size / buckets
				if bucket <= size%buckets {
					room++
				}
			}
			room--
			into.Ints = append(into.Ints, bucket)
			return nil
		}
	}
}
