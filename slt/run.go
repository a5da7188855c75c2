package slt

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
)

// Summary counts files. One that fails as Options.Known says is neither passed nor failed.
type Summary struct{ Passed, Failed, Known int }

// Run runs files, `jobs` at a time, and reports on each in the order given. The report ends with
// the line "N passed, N failed". The error is the writer's.
func Run(o Options, paths []string, jobs int, report io.Writer) (Summary, error) {
	prefix := "slt_" + strings.ToLower(rand.Text()[:8])
	results := make([]chan Result, len(paths))
	waiting := make(chan int, len(paths))
	for i := range paths {
		results[i] = make(chan Result, 1)
		waiting <- i
	}
	close(waiting)
	for range min(max(jobs, 1), len(paths)) {
		go func() {
			for i := range waiting {
				results[i] <- RunFile(o, paths[i], fmt.Sprintf("%s_%d", prefix, i))
			}
		}()
	}
	var summary Summary
	var err error
	write := func(text string) {
		if err == nil {
			_, err = io.WriteString(report, text)
		}
	}
	for i, path := range paths {
		write(summary.add(<-results[i], o.Known.lists(path, 0, o.Views)))
	}
	if summary.Known > 0 {
		write(fmt.Sprintf("%d failed as listed\n", summary.Known))
	}
	write(fmt.Sprintf("%d passed, %d failed\n", summary.Passed, summary.Failed))
	return summary, err
}

// add counts a file and returns what to report about it.
func (s *Summary) add(r Result, listed bool) string {
	switch {
	case listed && len(r.Failures) > 0:
		s.Known++
		return fmt.Sprintf("known %s\n", r.Path)
	case listed:
		s.Failed++
		return fmt.Sprintf("FAIL  %s passes, but is listed as a known failure\n", r.Path)
	case len(r.Failures) == 0 && r.Excused > 0:
		s.Passed++
		return fmt.Sprintf("ok    %s (%d records, %d listed as known failures)\n", r.Path, r.Records, r.Excused)
	case len(r.Failures) == 0:
		s.Passed++
		return fmt.Sprintf("ok    %s (%d records)\n", r.Path, r.Records)
	}
	s.Failed++
	var b strings.Builder
	fmt.Fprintf(&b, "FAIL  %s\n", r.Path)
	for _, failure := range r.Failures {
		b.WriteString(failure.String())
	}
	return b.String()
}
