package expr

import (
	"cmp"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

func init() {
	defineRegexOperator("~", "", true)
	defineRegexOperator("!~", "", false)
	defineRegexOperator("~*", "i", true)
	defineRegexOperator("!~*", "i", false)
	define("substring(text, text) text", fn2(regexSubstring))
	define("substring(text, text, text) text", fn3(func(c *call, s, pattern, escape string) (string, error) {
		translated, err := preparedWith(c, pattern, escape, similarToRegex)
		if err != nil {
			return "", err
		}
		return regexSubstring(c, s, translated)
	}))

	defineRegexFunction("regexp_like", "bool", datums(regexpLike), "text")
	defineRegexFunction("regexp_count", "int4", datums(regexpCount), "int4", "text")
	defineRegexFunction("regexp_instr", "int4", datums(regexpInstr), "int4", "int4", "int4", "text", "int4")
	defineRegexFunction("regexp_substr", "text", datums(regexpSubstr), "int4", "int4", "text", "int4")
	defineRegexFunction("regexp_match", "text[]", datums(regexpMatch), "text")
	defineRegexFunction("regexp_split_to_array", "text[]", datums(func(c *call, args []types.Datum) (types.Datum, error) {
		pieces, err := regexpSplit(c, args)
		return types.ArrayDatum(types.Text, pieces), err
	}), "text")
	for _, more := range []string{"", ", text", ", int4", ", int4, int4", ", int4, int4, text"} {
		define("regexp_replace(text, text, text"+more+") text", datums(regexpReplace))
	}
	for _, flags := range []string{"", ", text"} {
		defineSet("regexp_matches(text, text"+flags+") text[]", regexpMatches)
		defineSet("regexp_split_to_table(text, text"+flags+") text", func(c *call, args []types.Datum) (cursor, error) {
			pieces, err := regexpSplit(c, args)
			return eachOf(pieces), err
		})
	}
}

func defineRegexOperator(name, flags string, wanted bool) {
	defineFor(matchedNames, name+"(T, text) bool", fn2(func(c *call, s, pattern string) (bool, error) {
		re, err := regexOf(c, pattern, flags, false)
		if err != nil {
			return false, err
		}
		matches, err := re.matches(s)
		return matches == wanted, err
	}))
	defineSafeWhen(name, func(e *Expr) bool {
		if len(e.Args) != 2 || e.Args[1].Op != OpConst {
			return false
		}
		re, err := compileRegex(string(e.Args[1].Value.Bytes), flags)
		return err == nil && re.backtracker == nil
	})
}

// defineRegexFunction registers a function of a text, a pattern and any leading part of the optional parameters.
func defineRegexFunction(name, result string, k kernel, optional ...string) {
	for n := range len(optional) + 1 {
		define(name+"("+strings.Join(append([]string{"text", "text"}, optional[:n]...), ", ")+") "+result, k)
	}
}

func regexSubstring(c *call, s, pattern string) (string, error) {
	re, err := regexOf(c, pattern, "", false)
	if err != nil {
		return "", err
	}
	m, err := re.find(s, 0)
	if m != nil {
		if text, ok := m.group(s, min(m.groups(), 1)); ok {
			return text, nil
		}
	}
	return "", cmp.Or(err, errNull)
}

// regexCall reads the arguments of a regexp_ function, and keeps the first fault that it finds in them.
type regexCall struct {
	*call
	values  []types.Datum
	subject string
	pattern *regex
	err     error
}

// newRegexCall prepares the pattern with the flags, which are the argument at flagsAt if that is text.
func newRegexCall(c *call, args []types.Datum, flagsAt int, allowsGlobal bool) regexCall {
	r, flags := regexCall{call: c, values: args, subject: asString(args[0].Bytes)}, ""
	if flagsAt < len(args) {
		flags = asString(args[flagsAt].Bytes)
	}
	r.pattern, r.err = regexOf(c, asString(args[1].Bytes), flags, allowsGlobal)
	return r
}

// integer returns the argument at i if there is an integer there, and otherwise the least valid value.
func (r *regexCall) integer(i int, name string, least int64) int64 {
	if !r.hasInteger(i) {
		return least
	}
	v := r.values[i].Int
	if r.err == nil && (v < least || name == "endoption" && v > 1) {
		r.err = sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %d", name, v)
	}
	return v
}

func (r *regexCall) hasInteger(i int) bool { return i < len(r.values) && isInteger(r.argType(i)) }

// start returns the byte offset that the argument at i names, which is past the end for too large a one.
func (r *regexCall) start(i int) int {
	skipped := r.integer(i, "start", 1) - 1
	if skipped > 0 && skipped > characters.count(r.subject) {
		return len(r.subject) + 1
	}
	return byteOffset(r.subject, skipped)
}

// locate returns the offsets of the group that the arguments for start, occurrence and group select, or nil.
func (r *regexCall) locate(groupAt int) match {
	from, wanted, group := r.start(2), r.integer(3, "n", 1), int(r.integer(groupAt, "subexpr", 0))
	for n, m := range r.all(from) {
		if n < wanted {
			continue
		}
		if group == 1 && m.groups() == 0 {
			return m
		}
		if _, ok := m.group(r.subject, group); ok {
			return m[2*group:]
		}
		break
	}
	return nil
}

func regexpLike(c *call, args []types.Datum) (bool, error) {
	r := newRegexCall(c, args, 2, false)
	if r.err != nil {
		return false, r.err
	}
	return r.pattern.matches(r.subject)
}

func regexpCount(c *call, args []types.Datum) (count int64, err error) {
	r := newRegexCall(c, args, 3, false)
	for n := range r.all(r.start(2)) {
		count = n
	}
	return count, r.err
}

func regexpInstr(c *call, args []types.Datum) (int64, error) {
	r := newRegexCall(c, args, 5, false)
	side := r.integer(4, "endoption", 0)
	if m := r.locate(6); m != nil {
		return characters.count(r.subject[:m[side]]) + 1, nil
	}
	return 0, r.err
}

func regexpSubstr(c *call, args []types.Datum) (types.Datum, error) {
	r := newRegexCall(c, args, 4, false)
	if m := r.locate(5); m != nil {
		return types.Datum{Bytes: args[0].Bytes[m[0]:m[1]]}, nil
	}
	return types.Null, r.err
}

// captures returns the groups as an array, or the whole match if the pattern has none.
func (m match) captures(subject []byte) types.Datum {
	if m.groups() > 0 {
		m = m[2:]
	}
	return types.ArrayDatum(types.Text, tabulate(len(m)/2, func(i int) types.Datum {
		if m[2*i] < 0 {
			return types.Null
		}
		return types.Datum{Bytes: subject[m[2*i]:m[2*i+1]]}
	}))
}

func regexpMatch(c *call, args []types.Datum) (types.Datum, error) {
	r := newRegexCall(c, args, 2, false)
	for _, m := range r.all(0) {
		return m.captures(args[0].Bytes), nil
	}
	return types.Null, r.err
}

func regexpMatches(c *call, args []types.Datum) (cursor, error) {
	r := newRegexCall(c, args, 2, true)
	var found []types.Datum
	for n, m := range r.all(0) {
		if n > maxSplitPieces {
			return nil, tooManyPieces(c)
		}
		found = append(found, m.captures(args[0].Bytes))
		if !r.pattern.global {
			break
		}
	}
	return eachOf(found), r.err
}

func tooManyPieces(c *call) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s() cannot make more than %d pieces", c.expr.Name, maxSplitPieces)
}

// regexpSplit ignores an empty match at either end of the text or right after another match.
func regexpSplit(c *call, args []types.Datum) (pieces []types.Datum, err error) {
	r, done := newRegexCall(c, args, 2, false), 0
	for _, m := range r.all(0) {
		if m[0] < len(r.subject) && m[1] > done {
			pieces, done = append(pieces, types.Datum{Bytes: args[0].Bytes[done:m[0]]}), m[1]
		}
		if len(pieces) >= maxSplitPieces {
			return nil, tooManyPieces(c)
		}
	}
	return append(pieces, types.Datum{Bytes: args[0].Bytes[done:]}), r.err
}

// maxSplitPieces bounds the memory that the pieces of one text take.
const maxSplitPieces = 1 << 22

// regexpReplace takes flags, or a start, an occurrence (0 for all) and flags.
func regexpReplace(c *call, args []types.Datum) ([]byte, error) {
	r := newRegexCall(c, args, max(len(args)-1, 3), true)
	from, wanted := r.start(3), r.integer(4, "n", 0)
	if r.err != nil {
		return nil, r.err
	}
	if !r.hasInteger(4) && !r.pattern.global {
		wanted = 1
	}
	out, done := c.buffer(), 0
	for n, m := range r.all(from) {
		if n < wanted {
			continue
		}
		out, done = m.expand(append(out, r.subject[done:m[0]]...), asString(args[2].Bytes), r.subject), m[1]
		if err := c.reserve(int64(len(out))); err != nil {
			return nil, err
		}
		if n == wanted {
			break
		}
	}
	return append(out, r.subject[done:]...), r.err
}

// expand appends a replacement, in which \1 to \9 are groups and \& is the match. It stops past the size limit.
func (m match) expand(dst []byte, replacement, subject string) []byte {
	for len(dst) <= maxVectorBytes {
		literal, rest, found := strings.Cut(replacement, `\`)
		dst = append(dst, literal...)
		if !found {
			break
		}
		if rest != "" && strings.Contains("&123456789", rest[:1]) {
			group, _ := m.group(subject, strings.Index("&123456789", rest[:1]))
			dst, replacement = append(dst, group...), rest[1:]
		} else {
			dst, replacement = append(dst, '\\'), strings.TrimPrefix(rest, `\`)
		}
	}
	return dst
}
