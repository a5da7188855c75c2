package files

import (
	"path"
	"regexp"
	"strings"
)

// compileGlob understands *, which also matches slashes, **/, ? and classes such as [a-z] and [!a].
func compileGlob(glob string) (*regexp.Regexp, error) {
	var pattern strings.Builder
	for glob != "" {
		part := regexp.QuoteMeta(glob[:1])
		length := 1
		switch {
		case strings.HasPrefix(glob, "**/"):
			part, length = "(.*/)?", 3
		case glob[0] == '*':
			part = ".*"
		case glob[0] == '?':
			part = "."
		case glob[0] == '[':
			class, _, closed := strings.Cut(glob[1:], "]")
			if !closed || class == "" || class == "!" {
				return nil, path.ErrBadPattern
			}
			members, negated := strings.CutPrefix(class, "!")
			part, length = "[", len(class)+2
			if negated {
				part = "[^"
			}
			part += regexp.QuoteMeta(members) + "]"
		}
		pattern.WriteString(part)
		glob = glob[length:]
	}
	return regexp.Compile("(?s)^" + pattern.String() + "$")
}
