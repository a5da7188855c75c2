package expr

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	maxPathDepth = 200
	maxPathBytes = 1 << 16
)

var pathToken = regexp.MustCompile(`^(?s:\$?"(?:[^"\\]|\\.)*"|\$?[\pL_][\pL\pN_]*|(?:\d+\.\d+|\.\d+|\d+)(?:[eE][-+]?\d+)?|\$\d+|\*\*|==|!=|<>|<=|>=|&&|\|\||.)`)

// pathParser compiles SQL/JSON path text. After its first error it has no more tokens.
type pathParser struct {
	token, rest                string
	depth, filters, subscripts int
	err                        error
}

// pathTerm is a sequence of values, or else a predicate.
type pathTerm struct {
	values    pathValues
	predicate pathPredicate
}

func compileJSONPath(text string) (*jsonPath, error) {
	if len(text) > maxPathBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "jsonpath is longer than %d bytes", maxPathBytes)
	}
	p := &pathParser{rest: text}
	p.advance()
	path := &jsonPath{strict: !p.accept("lax") && p.accept("strict")}
	term := p.disjunction()
	path.values = term.values
	if term.predicate != nil {
		path.values = term.predicate.asValues()
	}
	p.expect("")
	return path, p.err
}

func (p *pathParser) advance() (passed string) {
	passed, p.rest = p.token, strings.TrimSpace(p.rest)
	p.token = pathToken.FindString(p.rest)
	p.rest = p.rest[len(p.token):]
	return passed
}

func (p *pathParser) accept(token string) bool {
	if !strings.EqualFold(p.token, token) {
		return false
	}
	p.advance()
	return true
}

func (p *pathParser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.token, p.rest = "", ""
}

func (p *pathParser) require(ok bool) {
	if !ok {
		p.fail(sqlerr.New(sqlerr.SyntaxError, "syntax error at or near %q of jsonpath input", p.token))
	}
}

func (p *pathParser) expect(token string) { p.require(p.accept(token)) }

func (p *pathParser) values(t pathTerm) pathValues {
	p.require(t.values != nil)
	return t.values
}

func (p *pathParser) predicate(t pathTerm) pathPredicate {
	p.require(t.predicate != nil)
	return t.predicate
}

// nested parses one level down.
func (p *pathParser) nested(parse func() pathTerm) pathTerm {
	p.depth++
	if p.depth > maxPathDepth {
		p.fail(sqlerr.New(sqlerr.StatementTooComplex, "jsonpath is nested more than %d levels deep", maxPathDepth))
	}
	defer func() { p.depth-- }()
	return parse()
}

func (p *pathParser) parenthesized() pathTerm {
	p.expect("(")
	t := p.nested(p.disjunction)
	p.expect(")")
	return t
}

func (p *pathParser) disjunction() pathTerm {
	t := p.conjunction()
	for p.accept("||") {
		t = pathTerm{predicate: connectPredicates(p.predicate(t), p.predicate(p.conjunction()), pathTrue)}
	}
	return t
}

func (p *pathParser) conjunction() pathTerm {
	t := p.comparison()
	for p.accept("&&") {
		t = pathTerm{predicate: connectPredicates(p.predicate(t), p.predicate(p.comparison()), pathFalse)}
	}
	return t
}

func (p *pathParser) comparison() pathTerm {
	if p.accept("!") {
		inner := p.predicate(p.nested(p.primary))
		return pathTerm{predicate: func(s *pathScope) pathTruth { return -inner(s) }}
	}
	t := p.sum()
	switch {
	case slices.Contains([]string{"==", "!=", "<>", "<", "<=", ">", ">="}, p.token):
		test := comparePathItems(p.advance())
		return pathTerm{predicate: somePair(p.values(t), p.values(p.sum()), test)}
	case p.accept("starts"):
		p.expect("with")
		return pathTerm{predicate: somePair(p.values(t), p.values(p.primary()), pathStartsWith)}
	case p.accept("like_regex"):
		return pathTerm{predicate: somePair(p.values(t), constantPath(jsonNull), p.regex())}
	}
	return t
}

func (p *pathParser) regex() pathTest {
	pattern, flags := p.string(), ""
	if p.accept("flag") {
		flags = p.string()
	}
	if strings.Contains(flags, "q") {
		pattern, flags = regexp.QuoteMeta(pattern), strings.ReplaceAll(flags, "q", "")
	}
	p.require(strings.Trim(flags, "ism") == "")
	re, err := regexp.Compile("(?" + flags + ":" + pattern + ")")
	if err != nil {
		p.fail(sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %v", err))
	}
	return func(j, _ types.JSON) pathTruth {
		if j.Kind() != types.JSONString {
			return pathUnknown
		}
		return pathTruthOf(re.Match(j.Text()))
	}
}

func (p *pathParser) sum() pathTerm {
	t := p.product()
	for p.token == "+" || p.token == "-" {
		t = pathTerm{values: pathArithmetic(p.advance(), p.values(t), p.values(p.product()))}
	}
	return t
}

func (p *pathParser) product() pathTerm {
	t := p.signed()
	for p.token == "*" || p.token == "/" || p.token == "%" {
		t = pathTerm{values: pathArithmetic(p.advance(), p.values(t), p.values(p.signed()))}
	}
	return t
}

func (p *pathParser) signed() pathTerm {
	if p.token == "+" || p.token == "-" {
		step := pathSign(p.advance())
		return pathTerm{values: p.values(p.nested(p.signed)).unwrapped().then(step)}
	}
	t := p.primary()
	for p.token == "." || p.token == "[" || p.token == "?" {
		if t.predicate != nil {
			t = pathTerm{values: t.predicate.asValues()}
		}
		t.values = p.accessor(t.values)
	}
	return t
}

func (p *pathParser) primary() pathTerm {
	switch {
	case p.token == "(":
		t := p.parenthesized()
		if !p.accept("is") {
			return t
		}
		p.expect("unknown")
		inner := p.predicate(t)
		return pathTerm{predicate: func(s *pathScope) pathTruth { return pathTruthOf(inner(s) == pathUnknown) }}
	case p.accept("exists"):
		return pathTerm{predicate: pathExists(p.values(p.parenthesized()))}
	case p.accept("$"):
		return pathTerm{values: func(s *pathScope) ([]types.JSON, error) { return []types.JSON{s.root}, nil }}
	case p.filters > 0 && p.accept("@"):
		return pathTerm{values: func(s *pathScope) ([]types.JSON, error) { return []types.JSON{s.current}, nil }}
	case p.subscripts > 0 && p.accept("last"):
		return pathTerm{values: func(s *pathScope) ([]types.JSON, error) { return []types.JSON{jsonInteger(s.last)}, nil }}
	case strings.HasPrefix(p.token, "$"):
		p.token = p.token[1:]
		return pathTerm{values: pathVariable(p.name())}
	}
	return pathTerm{values: constantPath(p.literal())}
}

func (p *pathParser) literal() types.JSON {
	text := p.token
	if strings.HasPrefix(text, ".") && text != "." {
		text = "0" + text
	}
	j, err := types.ParseJSON(nil, []byte(text))
	p.require(err == nil)
	if err != nil {
		return jsonNull
	}
	p.advance()
	return j
}

func (p *pathParser) string() string {
	j := p.literal()
	p.require(j.Kind() == types.JSONString)
	if p.err != nil {
		return ""
	}
	return string(j.Text())
}

func (p *pathParser) name() string {
	if strings.HasPrefix(p.token, `"`) {
		return p.string()
	}
	p.require(p.token != "" && (p.token[0] == '_' || !isFormatSeparator(p.token[0])))
	return p.advance()
}

func (p *pathParser) accessor(of pathValues) pathValues {
	switch p.advance() {
	case "?":
		p.filters++
		defer func() { p.filters-- }()
		return of.unwrapped().then(pathFilter(p.predicate(p.parenthesized())))
	case "[":
		defer p.expect("]")
		if p.accept("*") {
			return of.then(pathElements(nil))
		}
		return of.then(pathElements(p.indexRanges()))
	}
	switch {
	case p.accept("*"):
		return of.unwrapped().then(pathEveryMember)
	case p.accept("**"):
		return of.then(pathDescendants(p.levels())).leniently()
	}
	name := p.name()
	if !p.accept("(") {
		return of.unwrapped().then(pathMember([]byte(name)))
	}
	p.expect(")")
	return p.method(of, strings.ToLower(name))
}

func (p *pathParser) method(of pathValues, name string) pathValues {
	switch name {
	case "type":
		return of.then(pathTypeName)
	case "size":
		return of.then(pathSize)
	case "abs", "floor", "ceiling", "double":
		return of.unwrapped().then(pathNumberMethod(name))
	}
	p.fail(sqlerr.Unsupported("the jsonpath method .%s()", name))
	return nil
}

func (p *pathParser) indexRanges() (ranges [][2]pathValues) {
	p.subscripts++
	for more := true; more; more = p.accept(",") {
		first := p.values(p.nested(p.sum))
		last := first
		if p.accept("to") {
			last = p.values(p.nested(p.sum))
		}
		ranges = append(ranges, [2]pathValues{first, last})
	}
	p.subscripts--
	return ranges
}

// levels reads the optional {a} or {a to b} after .**.
func (p *pathParser) levels() (first, last int) {
	if !p.accept("{") {
		return 0, lastPathLevel
	}
	level := func() int {
		if p.accept("last") {
			return lastPathLevel
		}
		n, ok := jsonIndex([]byte(p.token))
		p.require(ok)
		p.advance()
		return n
	}
	first = level()
	last = first
	if p.accept("to") {
		last = level()
	}
	p.expect("}")
	return first, last
}
