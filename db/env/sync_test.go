package env

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

var testEnv = Real(slog.New(slog.DiscardHandler))

func TestCancelReachesDescendantsAndKeepsItsFirstCause(t *testing.T) {
	first, second := errors.New("first"), errors.New("second")
	var root, adopted Cancel
	child, released := root.Child(), root.Child()
	grandchild := child.Child()
	released.Release()
	root.Adopt(&adopted)
	root.Fire(first)
	root.Fire(second)
	for i, token := range []*Cancel{&root, child, grandchild, &adopted, root.Child()} {
		if !errors.Is(token.Err(), first) {
			t.Errorf("token %d has cause %v", i, token.Err())
		}
	}
	if released.Err() != nil {
		t.Error("a released token fired")
	}
}

func TestWaitAnyPrefersTheFirstReadyCondition(t *testing.T) {
	var latch Latch
	var box Mailbox[int]
	if got := WaitAny(testEnv, time.Millisecond, &latch, &box); got != TimedOut {
		t.Fatalf("nothing is ready, but got %d", got)
	}
	testEnv.Go("put", func() { box.Put(1) })
	if got := WaitAny(testEnv, Forever, &latch, &box); got != 1 {
		t.Fatalf("got %d", got)
	}
	latch.Set(struct{}{})
	if got := WaitAny(testEnv, Forever, &latch, &box); got != 0 || len(latch.parked)+len(box.parked) > 0 {
		t.Fatalf("got %d, with waiters left behind", got)
	}
}

func TestMutexExcludesAndSkipsCancelledWaiters(t *testing.T) {
	var mutex Mutex
	var never, fired Cancel
	fired.Fire(errors.New("gave up"))
	if mutex.Lock(testEnv, &never) != nil || mutex.Lock(testEnv, &fired) == nil {
		t.Fatal("the mutex was taken twice")
	}
	mutex.Unlock()
	var tasks Group
	total := 0
	for range 8 {
		tasks.Go(testEnv, "add", func() {
			for range 50 {
				_ = mutex.Lock(testEnv, &never)
				seen := total
				testEnv.Sleep(time.Microsecond)
				total = seen + 1
				mutex.Unlock()
			}
		})
	}
	tasks.Wait(testEnv)
	if total != 400 {
		t.Fatalf("total is %d", total)
	}
}

func TestListFindsFilesAtAnyDepth(t *testing.T) {
	root := t.TempDir()
	err := errors.Join(
		os.Mkdir(filepath.Join(root, "a"), 0o700),
		os.WriteFile(filepath.Join(root, "a", "x"), []byte("12"), 0o600),
		os.WriteFile(filepath.Join(root, "a.json"), nil, 0o600),
		os.Symlink("nowhere", filepath.Join(root, "dangling")),
	)
	same := func(got, want FileInfo) bool {
		return got.Path == want.Path && got.Size == want.Size && !got.Modified.IsZero()
	}
	files, listErr := testEnv.Files().List(root)
	if err != nil || listErr != nil || !slices.EqualFunc(files, []FileInfo{{Path: "a.json"}, {Path: "a/x", Size: 2}}, same) {
		t.Fatal(files, err, listErr)
	}
	if _, err := testEnv.Files().List(filepath.Join(root, "absent")); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("a missing root gave %v", err)
	}
}
