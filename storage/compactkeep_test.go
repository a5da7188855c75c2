package storage

import (
	"fmt"
	"slices"
	"testing"
)

func TestATierKeepsTheSSTsThatOverlapNoOther(t *testing.T) {
	store := NewStore(NewMemoryBucket(), Options{InlineBytes: 1, SSTBytes: 4 << 10})
	defer store.Close()
	objects := 0
	newObject := func() string {
		objects++
		return fmt.Sprint("data/", objects)
	}
	var tree *Tree
	want := map[string]string{}
	// Each run has ten keys. Those from 20 and from 70 overlap the next.
	for _, first := range []int{90, 20, 25, 0, 50, 70, 75, 40} {
		var batch Batch
		for n := first; n < first+10; n++ {
			key, value := fmt.Sprintf("%02d", n), fmt.Sprint(first)
			batch.Put([]byte(key), []byte(value))
			want[key] = value
		}
		upload := store.NewUpload(newObject())
		ssts, err := upload.AddBatch(&batch, 1)
		if err != nil || upload.Finish() != nil {
			t.Fatal("the upload failed", err)
		}
		tree = tree.Add(ssts)
	}
	merged, err := store.Compact(tree.PlanCompaction(1), newObject, nil)
	if err != nil {
		t.Fatal(err)
	}
	var output []string
	for _, sst := range merged.Output {
		output = append(output, fmt.Sprintf("%s-%s in %s", sst.Smallest, sst.Largest, sst.Blob.Object))
	}
	wantOutput := []string{"00-09 in data/4", "20-34 in data/9", "40-49 in data/8", "50-59 in data/5", "70-84 in data/10", "90-99 in data/1"}
	if !slices.Equal(output, wantOutput) {
		t.Errorf("the output is %q", output)
	}
	tree, _ = tree.Apply(merged)
	for key, value := range want {
		if got, _, err := store.Get(tree, []byte(key), 1); err != nil || string(got) != value {
			t.Errorf("%s is %q, with the error %v", key, got, err)
		}
	}
}
