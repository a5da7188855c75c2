package stream

import (
	"github.com/freshet-db/freshet/db/stream/joinstate"
	"github.com/freshet-db/freshet/db/stream/multiset"
)

// dropExpired follows a flush. It takes from memory the rows that can match no later change. The
// matches that they gave stay counted.
//
// A sweep visits every row, so it waits until the rows stored or expired since the last one
// are a quarter as many.
func (j *join) dropExpired() {
	moved := false
	credit := j.sweepCredit
	for _, side := range j.sides {
		if expired, sideMoved := side.rows.LikelyExpired(); sideMoved {
			moved = true
			credit += expired
		}
	}
	if !moved || 4*credit < j.sweepCost {
		return
	}
	for _, side := range j.sides {
		side.rows.DropExpired()
	}
	j.sweepCredit, j.sweepCost = 0, 0
	for id := range int32(j.cache.Len()) {
		rows := j.sides[0].rows.Size(id) + j.sides[1].rows.Size(id)
		j.sweepCost += rows
		if rows == 0 {
			j.cache.MarkVacant(id)
		}
	}
	j.swept = true
}

// unlessExpired wraps the pairing of a temporal join's left rows, so that it passes over the right rows that
// have expired but are still kept. Without a condition, it also counts the matches.
func (j *join) unlessExpired(pair joinstate.Visitor) joinstate.Visitor {
	liveFrom := j.ctx.expiryOf(1).NeededFrom()
	return func(other []byte, copies int64, at *multiset.Cursor) error {
		if j.liveRight.Of(other) < liveFrom {
			return nil
		}
		if j.condition == nil {
			j.matches[j.row] += copies
		}
		return pair(other, copies, at)
	}
}
