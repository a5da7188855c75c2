package settings

import "strings"

// Closest returns the known name that a misspelt one most likely means, or "" if none is near.
func Closest(name string, known []string) string {
	name = strings.ToLower(name)
	best := ""
	limit := min(max(len(name)/3, 1), 4)
	for _, candidate := range known {
		if len(name) > len(candidate)+limit {
			continue
		}
		if distance := editDistance(name, strings.ToLower(candidate)); distance <= limit {
			best = candidate
			limit = distance - 1
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
