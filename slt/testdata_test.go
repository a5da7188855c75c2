package slt

import (
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/pgserver"
)

// TestOwnFiles runs testdata against an embedded server, each query also as a view.
func TestOwnFiles(t *testing.T) {
	paths, err := Expand([]string{"testdata"}, "")
	if err != nil {
		t.Fatal(err)
	}
	url, stop, err := pgserver.StartScratch("test")
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	var report strings.Builder
	summary, err := Run(Options{URL: url, Views: true, Timeout: time.Minute}, paths, 2, &report)
	if err != nil || summary.Passed == 0 || summary.Failed > 0 {
		t.Errorf("%s%v", &report, err)
	}
}
