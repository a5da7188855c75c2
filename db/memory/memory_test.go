package memory

import (
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/sqlerr"
)

const mib = 1 << 20

func TestPoolsBorrowWhatIsUnused(t *testing.T) {
	for _, c := range []struct{ state, writes, wantFree, wantStateLimit int64 }{
		{0, 0, 256, 64},
		{256, 0, 128, 192},
		{256, 64, 64, 192},
		{500, 64, 64, 192},
		{100, 100, 184, 64},
	} {
		b := NewBudget(512 * mib)
		b.CountState(c.state * mib)
		writes, query := b.Writes.Open(), b.Queries.Open()
		writes.Count(c.writes * mib)
		if query.TryReserve(c.wantFree*mib+1) || !query.TryReserve(c.wantFree*mib) {
			t.Errorf("%+v: a query has %d bytes free", c, b.Queries.FreeBytes())
		}
		if got := b.StateLimit(); got != c.wantStateLimit*mib {
			t.Errorf("%+v: state may keep %d MiB", c, got/mib)
		}
	}
}

func TestSmallAccountsWorkBesideAHog(t *testing.T) {
	pool := NewBudget(512 * mib).Queries
	hog, small := pool.Open(), pool.Open()
	for hog.TryReserve(mib) {
	}
	err := hog.Reserve(mib, "a sort")
	if !sqlerr.Is(err, sqlerr.OutOfMemory) || !strings.Contains(err.Error(), "a sort, under --memory 512MiB") {
		t.Errorf("the hog got %v", err)
	}
	if err := small.Resize(mib, "a lookup"); err != nil {
		t.Error(err)
	}
	hog.Close()
	small.Release(mib)
	if used := pool.UsedBytes(); used != 0 {
		t.Errorf("%d bytes are still counted", used)
	}
}
