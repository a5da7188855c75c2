package sim

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/sim/world"
)

var namedPoint = regexp.MustCompile(`\.(Probe|Fault)\("([^"]+)"\)`)

// declaredProbes finds the probes and fault points in Freshet's source.
// A probe that never runs leaves no other sign of itself.
func declaredProbes(source fs.FS) (names []string, err error) {
	for _, folder := range []string{"db", "pgserver", "sim", "storage"} {
		err := fs.WalkDir(source, folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(source, path)
			for _, match := range namedPoint.FindAllStringSubmatch(string(text), -1) {
				if match[1] == "Fault" {
					match[2] = world.FaultPrefix + match[2]
				}
				names = append(names, match[2])
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func describeProbes(reached map[string]int, source fs.FS) string {
	text := "probes reached:\n"
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		text += fmt.Sprintf("%9d  %s\n", reached[name], name)
	}
	declared, err := declaredProbes(source)
	if err != nil {
		return text + "probes never reached: listed only when run from the root of Freshet's source\n"
	}
	missed := slices.DeleteFunc(declared, func(name string) bool { return reached[name] > 0 })
	text += fmt.Sprintf("probes never reached: %d\n", len(missed))
	for _, name := range missed {
		text += fmt.Sprintf("%9d  %s\n", 0, name)
	}
	return text
}
