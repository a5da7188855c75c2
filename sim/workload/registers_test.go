package workload

import (
	"math"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/freshet-db/freshet/sim/model"
)

func TestTheRegisterModel(t *testing.T) {
	at := func(call, end int64, a access) porcupine.Operation {
		return porcupine.Operation{Call: call, Return: end, Input: a}
	}
	read := func(v model.Value) access { return access{saw: v, missed: model.Null, wrote: model.Null} }
	swap := func(from, to model.Value) access { return access{saw: from, missed: model.Null, wrote: to} }
	doubtful := at(1, math.MaxInt64, access{saw: model.Null, missed: model.Null, wrote: 1, inDoubt: true})
	for _, c := range []struct {
		name    string
		history []porcupine.Operation
		legal   bool
	}{
		{"a read during a write", []porcupine.Operation{at(1, 4, swap(0, 1)), at(2, 3, read(0))}, true},
		{"a stale read", []porcupine.Operation{at(1, 2, swap(0, 1)), at(3, 4, read(0))}, false},
		{"two swaps from one value", []porcupine.Operation{at(1, 4, swap(0, 1)), at(2, 3, swap(0, 2))}, false},
		{
			"a miss of the value held",
			[]porcupine.Operation{at(1, 2, access{saw: model.Null, missed: 0, wrote: model.Null})},
			false,
		},
		{"a doubtful write that lands late", []porcupine.Operation{doubtful, at(2, 3, read(0)), at(4, 5, read(1))}, true},
		{"a doubtful write that is undone", []porcupine.Operation{doubtful, at(2, 3, read(1)), at(4, 5, read(0))}, false},
	} {
		if porcupine.CheckOperations(registerModel, c.history) != c.legal {
			t.Errorf("%s: want legal=%v", c.name, c.legal)
		}
	}
}
