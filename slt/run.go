package slt

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
)

// Summary counts files.
type Summary struct {
	Passed int
	Failed int
	// Known counts the files that are listed as a whole and fail as listed. They neither pass nor fail.
	Known int
	// Observations are for Known.Rewritten.
	Observations []Observation
}

// Run runs files, `jobs` at a time, and reports on each in the order given. The report ends with
// the line "N passed, N failed". Run returns an error only if it cannot write the report.
func Run(o Options, paths []string, jobs int, report io.Writer) (Summary, error) {
	var summary Summary
	var err error
	write := func(text string) {
		if err == nil {
			_, err = io.WriteString(report, text)
		}
	}
	for _, result := range startFiles(o, paths, jobs) {
		write(summary.add(<-result))
	}
	if summary.Known > 0 {
		write(fmt.Sprintf("%d failed as listed\n", summary.Known))
	}
	write(fmt.Sprintf("%d passed, %d failed\n", summary.Passed, summary.Failed))
	return summary, err
}

// startFiles runs the files in the background, and returns a channel for the result of each.
func startFiles(o Options, paths []string, jobs int) []chan Result {
	// The databases' names are random, so that several runs can share a server.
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
	return results
}

// add counts a file and returns what to report about it.
func (s *Summary) add(r Result) string {
	s.Observations = append(s.Observations, r.Observations...)
	switch {
	case len(r.Failures) > 0:
		s.Failed++
		var b strings.Builder
		fmt.Fprintf(&b, "FAIL  %s\n", r.Path)
		for _, failure := range r.Failures {
			b.WriteString(failure.String())
		}
		return b.String()
	case r.FailedAsListed:
		s.Known++
		return fmt.Sprintf("known %s\n", r.Path)
	case r.Excused > 0:
		s.Passed++
		return fmt.Sprintf("ok    %s (%d records, %d listed as known failures)\n", r.Path, r.Records, r.Excused)
	default:
		s.Passed++
		return fmt.Sprintf("ok    %s (%d records)\n", r.Path, r.Records)
	}
}
