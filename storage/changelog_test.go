package storage

import (
	"bytes"
	"testing"
)

func TestChangeLogPacksItsBacklog(t *testing.T) {
	f := newFixture(t, Options{})
	part := func(epoch Epoch) []byte { return bytes.Repeat([]byte{byte(epoch)}, 1000) }
	var log *ChangeLog
	var newest Epoch
	grow := func() {
		newest += 2
		log = log.Append(newest, []Blob{f.NewUpload(f.newName()).AddBytes(part(newest))})
	}
	for log.PlanPack() == nil {
		grow()
	}
	packed := must(f.Pack(overTheWire(log.PlanPack()), "data/pack"))
	before := log
	grow()
	log = overTheWire(log.Trim(11).Apply(overTheWire(packed)))
	if log.InlineBytes() != 1000 || f.counts.creates != 1 || before.InlineBytes() < packThreshold || before.Parts(newest) != nil {
		t.Fatalf("%d bytes inline, %d in the earlier version", log.InlineBytes(), before.InlineBytes())
	}

	want := Epoch(12)
	for epoch, ok := log.Next(0); ok; epoch, ok = log.Next(epoch) {
		if epoch != want || !bytes.Equal(must(f.Read(log.Parts(epoch)[0])), part(epoch)) || log.Parts(epoch+1) != nil {
			t.Fatalf("epoch %d is wrong, or is not %d", epoch, want)
		}
		want += 2
	}
	if want != newest+2 || log.Trim(newest) != nil {
		t.Fatalf("the log ended before %d", want)
	}
}
