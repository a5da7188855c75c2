package opstate

import (
	"encoding/binary"
	"testing"
)

func TestKeyFilterDeniesNoKeyAndClaimsFewOthers(t *testing.T) {
	const keys = 100_000
	key := func(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
	var filter keyFilter
	for n := range keys {
		filter.add(key(n), keys/10)
	}
	claimed := 0
	for n := range keys {
		if !filter.mayHave(key(n)) {
			t.Fatalf("key %d is denied", n)
		}
		if filter.mayHave(key(keys + n)) {
			claimed++
		}
	}
	if claimed > keys/300 {
		t.Errorf("%d of %d other keys are claimed", claimed, keys)
	}
}
