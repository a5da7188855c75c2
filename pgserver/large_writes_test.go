package pgserver_test

import "testing"

// TestLargeWrites runs a transcript on a server for which a few dozen rows are too many to lock singly.
func TestLargeWrites(t *testing.T) { runTranscript(t, startSpilling(t, 256), "testdata/large_writes") }
