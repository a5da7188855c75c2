package catalog

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// DefaultResourceGroup holds the compute nodes and jobs that name no other.
const DefaultResourceGroup = "default"

// JobOptions say how a relation's job runs. A change takes effect on the running job.
// A source has no job: its Parallelism and SourceRate govern the fragments that read it.
type JobOptions struct {
	Parallelism Policy `cbor:"Parallelism"`
	// BackfillParallelism, if set, overrides every other policy until the backfill ends.
	BackfillParallelism *Policy `cbor:"BackfillParallelism,omitempty"`
	// FragmentParallelism overrides Parallelism by position in the job's plan.
	FragmentParallelism map[int]Policy `cbor:"FragmentParallelism,omitempty"`
	// MaxParallelism caps every policy; 0 is the number of vnodes.
	MaxParallelism int `cbor:"MaxParallelism,omitempty"`
	// ResourceGroup is empty for the default.
	ResourceGroup string `cbor:"ResourceGroup,omitempty"`
	// BackfillRate and SourceRate are rows per second for the whole job. Nil is no limit; 0 pauses.
	BackfillRate  *int           `cbor:"BackfillRate,omitempty"`
	SourceRate    *int           `cbor:"SourceRate,omitempty"`
	BackfillOrder []BackfillEdge `cbor:"BackfillOrder,omitempty"`
	// Background says that the backfill goes on even if the session that created the job ends.
	Background bool `cbor:"Background,omitempty"`
	Paused     bool `cbor:"Paused,omitempty"`
}

// BackfillEdge says that one input's snapshot is read to its end before another's is begun.
type BackfillEdge struct {
	First ID `cbor:"First"`
	Then  ID `cbor:"Then"`
}

// Policy turns the number of cores in a resource group into a number of actors: a Fixed number, the cores up
// to a Bound, or a Ratio of them. At most one field is set. The zero value is one actor for each core.
type Policy struct {
	Fixed int     `cbor:"Fixed,omitempty"`
	Bound int     `cbor:"Bound,omitempty"`
	Ratio float64 `cbor:"Ratio,omitempty"`
}

// DefaultPolicy returns the policy of a relation's job when no setting names one.
func (r *Relation) DefaultPolicy() Policy {
	if r.Kind == Table || r.Kind == Source {
		return Policy{Bound: 4}
	}
	return Policy{Bound: 64}
}

// ParsePolicy reads n, adaptive, 0, bounded(n) or ratio(r), in any letter case.
func ParsePolicy(text string) (Policy, error) {
	spelled := strings.ToLower(strings.TrimSpace(text))
	name, rest, _ := strings.Cut(spelled, "(")
	argument, closed := strings.CutSuffix(rest, ")")
	name, argument = strings.TrimSpace(name), strings.TrimSpace(argument)
	if n, err := strconv.ParseUint(spelled, 10, 31); err == nil || spelled == "adaptive" {
		return Policy{Fixed: int(n)}, nil
	}
	if n, err := strconv.ParseUint(argument, 10, 31); closed && name == "bounded" && err == nil && n > 0 {
		return Policy{Bound: int(n)}, nil
	}
	if r, err := strconv.ParseFloat(argument, 64); closed && name == "ratio" && err == nil && r > 0 && r <= 1 {
		return Policy{Ratio: r}, nil
	}
	return Policy{}, sqlerr.New(sqlerr.InvalidParameterValue, "invalid parallelism: %q", text).
		WithHint("Use a positive integer, adaptive (or 0), bounded(n) with n > 0, or ratio(r) with 0 < r <= 1.")
}

func (p Policy) String() string {
	switch {
	case p.Fixed > 0:
		return strconv.Itoa(p.Fixed)
	case p.Bound > 0:
		return fmt.Sprintf("bounded(%d)", p.Bound)
	case p.Ratio > 0:
		return fmt.Sprintf("ratio(%s)", strconv.FormatFloat(p.Ratio, 'f', -1, 64))
	default:
		return "adaptive"
	}
}

// Actors returns how many actors the policy wants, which is at least one.
func (p Policy) Actors(cores int) int {
	switch {
	case p.Fixed > 0:
		cores = p.Fixed
	case p.Bound > 0:
		cores = min(cores, p.Bound)
	case p.Ratio > 0:
		cores = int(p.Ratio*float64(cores) + 1e-9) // 0.29 of 100 is 29
	}
	return max(cores, 1)
}

// Limit returns the most actors that a fragment of the job may have.
func (o *JobOptions) Limit() int {
	if o.MaxParallelism == 0 {
		return types.VNodes
	}
	return min(o.MaxParallelism, types.VNodes)
}

// SourceLimit returns the rows per second at which a job may read a source, or nil for no limit. It is the
// lower of the job's SourceRate and the source's own, but during a backfill the job's BackfillRate takes the
// place of the source's.
func (o *JobOptions) SourceLimit(source *JobOptions, backfilling bool) *int {
	other := source.SourceRate
	if backfilling {
		other = o.BackfillRate
	}
	if o.SourceRate == nil || other != nil && *other < *o.SourceRate {
		return other
	}
	return o.SourceRate
}
