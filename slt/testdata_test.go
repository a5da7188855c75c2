package slt

import (
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/pgserver/process"
)

func startScratch() (url string, stop func(), err error) { return process.StartScratch("test") }

// TestOwnFiles runs testdata against embedded servers, each query also as a view.
func TestOwnFiles(t *testing.T) {
	paths, err := Expand([]string{"testdata"}, "")
	if err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	summary, err := Run(Options{Start: startScratch, Views: true, Wording: true, KeepGoing: true, Timeout: time.Minute}, paths, 2, &report)
	if err != nil || summary.Passed == 0 || summary.Failed > 0 {
		t.Errorf("%s%v", &report, err)
	}
}
