// Command mutants tests the simulator: it plants the bugs of bugs.txt one at a time, and requires a
// sweep to find each. A bug exists only in a temporary binary, built with go build -overlay.
//
//	go run ./sim/mutants [NAME ...]
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

const seeds = "1..200"

var finding = regexp.MustCompile(`(?m)^seed (\d+) failed: (.{0,120})`)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	bugs, err := chosenBugs(names)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "freshet-mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // it is temporary
	sound := filepath.Join(folder, "sound")
	if err := build(sound); err != nil {
		return err
	}
	found := 0
	for _, b := range bugs {
		if report, err := hunt(b, folder, sound); err != nil {
			fmt.Printf("MISSED %s (%s): %v\n", b.name, b.description, err)
		} else {
			found++
			fmt.Printf("found  %-27s %s\n", b.name, report)
		}
	}
	fmt.Printf("%d of %d bugs found\n", found, len(bugs))
	if found < len(bugs) {
		return errors.New("the simulator missed a bug")
	}
	return nil
}

func chosenBugs(names []string) ([]*bug, error) {
	all, err := parseBugs(bugsText)
	if err != nil || len(names) == 0 {
		return all, err
	}
	var chosen []*bug
	for _, name := range names {
		i := slices.IndexFunc(all, func(b *bug) bool { return b.name == name })
		if i < 0 {
			return nil, fmt.Errorf("bugs.txt has no bug %q", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// hunt sweeps with a bug until a seed fails. That seed must pass without it.
func hunt(b *bug, folder, sound string) (report string, err error) {
	mutant, err := buildWith(b, folder)
	if err != nil {
		return "", err
	}
	output, err := exec.Command(mutant, "sim", "--seeds", seeds, "--fail-fast").CombinedOutput()
	match := finding.FindSubmatch(output)
	switch {
	case err == nil:
		return "", fmt.Errorf("seeds %s pass", seeds)
	case match == nil:
		return "", fmt.Errorf("the simulator itself failed: %w\n%s", err, output)
	case exec.Command(sound, "sim", "--seed", string(match[1])).Run() != nil:
		return "", fmt.Errorf("seed %s fails without it too", match[1])
	}
	return fmt.Sprintf("seed %3s  %s", match[1], match[2]), nil
}

func buildWith(b *bug, folder string) (binary string, err error) {
	text, err := b.plant(os.DirFS("."))
	if err != nil {
		return "", err
	}
	edited, overlay, binary := filepath.Join(folder, "edited.go"), filepath.Join(folder, "overlay.json"), filepath.Join(folder, "mutant")
	description, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{b.file: edited}})
	if err == nil {
		err = errors.Join(os.WriteFile(edited, []byte(text), 0o600), os.WriteFile(overlay, description, 0o600))
	}
	if err != nil {
		return "", err
	}
	return binary, build(binary, "-overlay", overlay)
}

func build(binary string, flags ...string) error {
	arguments := slices.Concat([]string{"build", "-ldflags=-s -w", "-o", binary}, flags, []string{"./cmd/freshet"})
	if output, err := exec.Command("go", arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}
