package builtin

import (
	"cmp"
	"iter"
	"strings"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/regex"
)

func defineRegexFunctions() {
	defineRegexOperator("~", "", true)
	defineRegexOperator("!~", "", false)
	defineRegexOperator("~*", "i", true)
	defineRegexOperator("!~*", "i", false)
	expr.Define("substring(text, text) text", expr.Lift2(regexSubstring))
	expr.Define("substring(text, text, text) text", expr.Lift3(func(c *expr.CallSite, s, pattern, escape string) (string, error) {
		translated, err := expr.PreparedWith(c, pattern, escape, similarToRegex)
		if err != nil {
			return "", err
		}
		return regexSubstring(c, s, translated)
	}))

	defineRegexFunction("regexp_like", "bool", expr.LiftDatums(regexpLike), "text")
	defineRegexFunction("regexp_count", "int4", expr.LiftDatums(regexpCount), "int4", "text")
	defineRegexFunction("regexp_instr", "int4", expr.LiftDatums(regexpInstr), "int4", "int4", "int4", "text", "int4")
	defineRegexFunction("regexp_substr", "text", expr.LiftDatums(regexpSubstr), "int4", "int4", "text", "int4")
	defineRegexFunction("regexp_match", "text[]", expr.LiftDatums(regexpMatch), "text")
	defineRegexFunction("regexp_split_to_array", "text[]", expr.LiftDatums(func(c *expr.CallSite, args []types.Datum) (types.Datum, error) {
		pieces, err := regexpSplit(c, args)
		return types.ArrayDatum(types.Text, pieces), err
	}), "text")
	for _, more := range []string{"", ", text", ", int4", ", int4, int4", ", int4, int4, text"} {
		expr.Define("regexp_replace(text, text, text"+more+") text", expr.LiftDatums(regexpReplace))
	}
	for _, flags := range []string{"", ", text"} {
		expr.DefineSet("regexp_matches(text, text"+flags+") text[]", regexpMatches)
		expr.DefineSet("regexp_split_to_table(text, text"+flags+") text", func(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
			pieces, err := regexpSplit(c, args)
			return eachOf(pieces), err
		})
	}
}

func defineRegexOperator(name, flags string, wanted bool) {
	defineFor(matchedNames, name+"(T, text) bool", expr.Lift2(func(c *expr.CallSite, s, pattern string) (bool, error) {
		re, err := regexOf(c, pattern, flags, false)
		if err != nil {
			return false, err
		}
		matches, err := re.Matches(c, s)
		return matches == wanted, err
	}))
	expr.DefineSafeWhen(name, func(e *expr.Expr) bool {
		if len(e.Args) != 2 || e.Args[1].Op != expr.OpConst {
			return false
		}
		re, err := regex.Compile(string(e.Args[1].Value.Bytes), flags)
		return err == nil && !re.Backtracks()
	})
}

// defineRegexFunction registers a function of a text, a pattern and any leading part of the optional parameters.
func defineRegexFunction(name, result string, k expr.Kernel, optional ...string) {
	for n := range len(optional) + 1 {
		expr.Define(name+"("+strings.Join(append([]string{"text", "text"}, optional[:n]...), ", ")+") "+result, k)
	}
}

func regexSubstring(c *expr.CallSite, s, pattern string) (string, error) {
	re, err := regexOf(c, pattern, "", false)
	if err != nil {
		return "", err
	}
	m, err := re.Find(c, s, 0)
	if m != nil {
		if text, ok := m.Group(s, min(m.Groups(), 1)); ok {
			return text, nil
		}
	}
	return "", cmp.Or(err, expr.ErrNull)
}

// regexCall reads the arguments of one row of a regexp_ function. It keeps the first error in err.
type regexCall struct {
	site    *expr.CallSite
	values  []types.Datum
	subject string
	pattern *regex.Regex
	err     error
}

// newRegexCall prepares the pattern with the flags, which are the argument at flagsAt if that is text.
func newRegexCall(c *expr.CallSite, args []types.Datum, flagsAt int, allowsGlobal bool) regexCall {
	r := regexCall{site: c, values: args, subject: asString(args[0].Bytes)}
	flags := ""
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

func (r *regexCall) hasInteger(i int) bool { return i < len(r.values) && r.site.ArgType(i).IsInteger() }

// start returns the byte offset that the argument at i names, which is past the end for too large a one.
func (r *regexCall) start(i int) int {
	skipped := r.integer(i, "start", 1) - 1
	if skipped > 0 && skipped > characters.count(r.subject) {
		return len(r.subject) + 1
	}
	return byteOffset(r.subject, skipped)
}

// locate returns the offsets of the group that the arguments for start, occurrence and group select, or nil.
func (r *regexCall) locate(groupAt int) regex.Match {
	from := r.start(2)
	wanted := r.integer(3, "n", 1)
	group := int(r.integer(groupAt, "subexpr", 0))
	for n, m := range r.all(from) {
		if n < wanted {
			continue
		}
		if group == 1 && m.Groups() == 0 {
			return m
		}
		if _, ok := m.Group(r.subject, group); ok {
			return m[2*group:]
		}
		break
	}
	return nil
}

func regexpLike(c *expr.CallSite, args []types.Datum) (bool, error) {
	r := newRegexCall(c, args, 2, false)
	if r.err != nil {
		return false, r.err
	}
	return r.pattern.Matches(c, r.subject)
}

func regexpCount(c *expr.CallSite, args []types.Datum) (count int64, err error) {
	r := newRegexCall(c, args, 3, false)
	for n := range r.all(r.start(2)) {
		count = n
	}
	return count, r.err
}

func regexpInstr(c *expr.CallSite, args []types.Datum) (int64, error) {
	r := newRegexCall(c, args, 5, false)
	side := r.integer(4, "endoption", 0)
	if m := r.locate(6); m != nil {
		return characters.count(r.subject[:m[side]]) + 1, nil
	}
	return 0, r.err
}

func regexpSubstr(c *expr.CallSite, args []types.Datum) (types.Datum, error) {
	r := newRegexCall(c, args, 4, false)
	if m := r.locate(5); m != nil {
		return types.Datum{Bytes: args[0].Bytes[m[0]:m[1]]}, nil
	}
	return types.Null, r.err
}

// captures returns the groups as an array, or the whole match if the pattern has none.
func captures(c *expr.CallSite, m regex.Match, subject []byte) types.Datum {
	size := 0
	for i := 2; i < len(m); i += 2 {
		size += m[i+1] - m[i] // groups within groups repeat the text
	}
	c.Scratch(2 * size)
	if m.Groups() > 0 {
		m = m[2:]
	}
	return types.ArrayDatum(types.Text, tabulate(len(m)/2, func(i int) types.Datum {
		if m[2*i] < 0 {
			return types.Null
		}
		return types.Datum{Bytes: subject[m[2*i]:m[2*i+1]]}
	}))
}

func regexpMatch(c *expr.CallSite, args []types.Datum) (types.Datum, error) {
	r := newRegexCall(c, args, 2, false)
	for _, m := range r.all(0) {
		return captures(c, m, args[0].Bytes), nil
	}
	return types.Null, r.err
}

func regexpMatches(c *expr.CallSite, args []types.Datum) (expr.Cursor, error) {
	r := newRegexCall(c, args, 2, true)
	var found []types.Datum
	size := 0
	for n, m := range r.all(0) {
		if n > maxSplitPieces {
			return nil, tooManyPieces(c)
		}
		found = append(found, captures(c, m, args[0].Bytes))
		size += 2*expr.ValueScratchBytes + len(found[n-1].Bytes)
		c.Scratch(size)
		if !r.pattern.Global() {
			break
		}
	}
	return eachOf(found), r.err
}

func tooManyPieces(c *expr.CallSite) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s() cannot make more than %d pieces", c.Expr.Name, maxSplitPieces)
}

// regexpSplit ignores an empty match at either end of the text or right after another match.
func regexpSplit(c *expr.CallSite, args []types.Datum) (pieces []types.Datum, err error) {
	r := newRegexCall(c, args, 2, false)
	done := 0
	for _, m := range r.all(0) {
		if m[0] < len(r.subject) && m[1] > done {
			pieces = append(pieces, types.Datum{Bytes: args[0].Bytes[done:m[0]]})
			done = m[1]
			c.Scratch(2 * expr.ValueScratchBytes * len(pieces))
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
func regexpReplace(c *expr.CallSite, args []types.Datum) ([]byte, error) {
	r := newRegexCall(c, args, max(len(args)-1, 3), true)
	from := r.start(3)
	wanted := r.integer(4, "n", 0)
	if r.err != nil {
		return nil, r.err
	}
	if !r.hasInteger(4) && !r.pattern.Global() {
		wanted = 1
	}
	out := c.Buffer()
	done := 0
	for n, m := range r.all(from) {
		if n < wanted {
			continue
		}
		out = append(out, r.subject[done:m[0]]...)
		c.Scratch(2 * (len(out) + min(m.MaxExpandedBytes(asString(args[2].Bytes)), expr.MaxVectorBytes)))
		c.Work(len(args[2].Bytes))
		out = m.Expand(out, asString(args[2].Bytes), r.subject)
		done = m[1]
		if err := c.Reserve(int64(len(out))); err != nil {
			return nil, err
		}
		if n == wanted {
			break
		}
	}
	return append(out, r.subject[done:]...), r.err
}

// regexOf returns the call's prepared pattern. Only some functions take the flag g.
func regexOf(c *expr.CallSite, pattern, flags string, allowsGlobal bool) (*regex.Regex, error) {
	if !allowsGlobal && strings.Contains(flags, "g") {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `%s() does not support the "global" option`, c.Expr.Name)
	}
	return expr.PreparedWith(c, pattern, flags, func(pattern, flags string) (*regex.Regex, error) {
		re, err := regex.Compile(pattern, flags)
		if err == nil {
			c.Work(re.CompileSteps())
		}
		return re, err
	})
}

// all yields the matches from a byte offset on, numbered from 1. It stops at an error, which it leaves in
// r.err.
func (r *regexCall) all(from int) iter.Seq2[int64, regex.Match] {
	return func(yield func(int64, regex.Match) bool) {
		for n := int64(1); r.err == nil && from <= len(r.subject); n++ {
			var m regex.Match
			m, r.err = r.pattern.Find(r.site, r.subject, from)
			if m == nil || !yield(n, m) {
				return
			}
			from = m.ResumeAt(r.subject)
		}
	}
}
