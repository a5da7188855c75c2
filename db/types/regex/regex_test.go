package regex

import (
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/sqlerr"
)

func TestRegexBoundsBacktracking(t *testing.T) {
	for pattern, costly := range map[string]bool{`^(a*)*(?=b)`: false, `(?<!a)b`: false, `(a*)(a*)(a*)\1\2\3b`: true} {
		re, err := Compile(pattern, "")
		if err != nil {
			t.Fatal(err)
		}
		if matches, err := re.Matches(nil, strings.Repeat("a", 5000)); matches || sqlerr.Is(err, sqlerr.ProgramLimitExceeded) != costly {
			t.Errorf("%s: got %v, %v", pattern, matches, err)
		}
	}
}
