package monitor

import (
	"cmp"
	"math"
)

// Share returns how much is done, from 0 to 1, or NaN for a source, whose size is unknown.
func (b Backfill) Share() float64 {
	switch {
	case b.Done:
		return 1
	case b.Total == 0:
		return 0
	}
	return b.Rows / b.Total
}

// Progress adds up the backfills of a job's inputs. The sum is waiting only if every unfinished one is.
func (j *Job) Progress() Backfill {
	sum := Backfill{Job: j.ID, Limit: math.NaN(), SecondsLeft: math.NaN(), Done: true}
	reading := false
	for _, b := range j.Backfill {
		sum.Rows += b.Rows
		sum.Rate += b.Rate
		sum.Started = b.Started
		if b.Done {
			sum.Total += b.Rows
			continue
		}
		sum.Done = false
		sum.Total += b.Total
		sum.WaitingFor = cmp.Or(sum.WaitingFor, b.WaitingFor)
		reading = reading || b.WaitingFor == ""
		if !math.IsNaN(b.Limit) {
			sum.Limit = b.Limit
		}
	}
	if reading {
		sum.WaitingFor = ""
	}
	if sum.Rate > 0 && sum.WaitingFor == "" {
		sum.SecondsLeft = (sum.Total - sum.Rows) / sum.Rate
	}
	return sum
}
