package system

import (
	"regexp"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// leadingIdentifier matches a quoted or a bare name, with the white space around it.
var leadingIdentifier = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*))\s*`)

// parseIdentifier is parse_ident. A second argument of false lets other text follow the name.
func parseIdentifier(_ *Context, _ *expr.Expr, args []types.Datum) (types.Datum, error) {
	invalid := sqlerr.New(sqlerr.InvalidParameterValue, `string is not a valid identifier: "%s"`, args[0].Bytes)
	rest := string(args[0].Bytes)
	var parts []string
	for more := true; more; {
		match := leadingIdentifier.FindStringSubmatch(rest)
		if match == nil {
			return null, invalid
		}
		quoted, bare := match[1], match[2]
		parts = append(parts, strings.ReplaceAll(quoted, `""`, `"`)+strings.Map(lowerASCII, bare))
		rest, more = strings.CutPrefix(rest[len(match[0]):], ".")
	}
	if strict := len(args) == 1 || args[1].Int != 0; strict && rest != "" {
		return null, invalid
	}
	return textList(parts), nil
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
