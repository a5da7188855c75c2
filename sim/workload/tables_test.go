package workload

import (
	"strings"
	"testing"

	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
)

func TestTheTableCheckerTellsStaleFromTorn(t *testing.T) {
	one := model.Multiset{{ID: 1, K: 1, V: 1}}
	two := model.Multiset{{ID: 1, K: 2, V: 2}}
	for _, c := range []struct {
		got  contents
		want promise.Checker
	}{
		{contents{one, one}, ""},
		{contents{two, two}, ""},
		{contents{}, promise.ReadsAreCurrent},
		{contents{two, one}, promise.AcknowledgedSurvives},
		{contents{append(one, one...), one}, promise.AcknowledgedSurvives},
	} {
		own := idRange{history: []contents{{}, {one, one}, {two, two}}}
		err := own.observe(c.got, []int{0, 1}, 1, promise.ReadsAreCurrent)
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), string(c.want)) {
			t.Errorf("%v: got %v, want %q", c.got, err, c.want)
		}
	}
}
