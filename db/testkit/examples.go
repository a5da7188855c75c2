package testkit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An Example is an indented block of a comment that follows a line starting with "Example".
type Example struct {
	File string
	// Declaration is the first line of what the comment is about.
	Declaration string
	// Lines has the block without its blank lines. A line that is indented further continues the
	// one before, and "--" starts a remark, which is left out.
	Lines []string
}

// Examples returns the examples in the source files of the current directory.
func Examples() (examples []Example) {
	for _, file := range Must(filepath.Glob("*.go")) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, after := range strings.Split(string(Must(os.ReadFile(file))), "\n// Example")[1:] {
			lines := strings.Split(after, "\n")[1:]
			end := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "//") })
			examples = append(examples, Example{File: file, Declaration: lines[end], Lines: firstBlock(lines[:end])})
		}
	}
	return examples
}

// firstBlock returns the first indented block among the lines of a comment.
func firstBlock(comment []string) (lines []string) {
	for _, line := range comment {
		code, indented := strings.CutPrefix(line, "//\t")
		if !indented {
			if line == "//" || len(lines) == 0 {
				continue
			}
			break
		}
		code, _, _ = strings.Cut(code, "--")
		words := strings.Join(strings.Fields(code), " ")
		if strings.HasPrefix(code, " ") {
			lines[len(lines)-1] = strings.TrimSpace(lines[len(lines)-1] + " " + words)
		} else if words != "" {
			lines = append(lines, words)
		}
	}
	return lines
}
