package spill

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
)

func explain(err error) error { return fmt.Errorf("explained: %w", err) }

func numbers(values ...int64) *types.Chunk {
	return &types.Chunk{Rows: len(values), Columns: []*types.Vector{{Type: types.Int64, Ints: values}}}
}

func TestBlocksAreReadInAnyOrder(t *testing.T) {
	file, err := Create(env.Real(nil), explain)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	written := [][]int64{{1, 2, 3}, {4}, {5, 6}}
	for want, values := range written {
		if block, err := file.Write(numbers(values...)); block != want || err != nil {
			t.Fatalf("block %d got the number %d and the error %v", want, block, err)
		}
	}
	for _, block := range []int{2, 0, 1, 0} {
		chunk, err := file.Read(block)
		if err != nil || !slices.Equal(chunk.Columns[0].Ints, written[block]) {
			t.Errorf("block %d is %v, with the error %v", block, chunk, err)
		}
	}
}

type fullDisk struct{ env.Env }

func (d fullDisk) Scratch() (env.ScratchFile, error) {
	file, err := d.Env.Scratch()
	return fullFile{file}, err
}

type fullFile struct{ env.ScratchFile }

func (fullFile) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFailureOfTheDiskIsExplained(t *testing.T) {
	file, err := Create(fullDisk{env.Real(nil)}, explain)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, err = file.Write(numbers(1))
	if !errors.Is(err, syscall.ENOSPC) || err.Error() != explain(syscall.ENOSPC).Error() {
		t.Errorf("the error is %v", err)
	}
}
