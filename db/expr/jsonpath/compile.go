package jsonpath

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types/jsonb"
	"github.com/freshet-db/freshet/db/types/pathsyntax"
	"github.com/freshet-db/freshet/db/types/regex"
)

// Compile prepares the text of a path.
func Compile(text string) (*Path, error) { return new(compiler).compile(text) }

// CompileFormer is Compile as the first release had it, for the plans that it stored. The patterns of
// like_regex are Go's, and "starts with" takes an array of prefixes.
func CompileFormer(text string) (*Path, error) { return (&compiler{former: true}).compile(text) }

// compiler turns a tree into Go functions. It keeps its first error and carries on.
type compiler struct {
	former bool
	err    error
}

func (c *compiler) compile(text string) (*Path, error) {
	parsed, err := pathsyntax.Parse(text)
	if err != nil {
		return nil, err
	}
	values := c.values(parsed.Root)
	return &Path{strict: parsed.Strict, values: values}, c.err
}

func (c *compiler) values(n *pathsyntax.Node) sequence {
	v := c.head(n)
	for _, step := range n.Steps {
		v = c.step(v, step)
	}
	return v
}

// head compiles an expression without its steps.
func (c *compiler) head(n *pathsyntax.Node) sequence {
	switch n.Form {
	case pathsyntax.Literal:
		return constant(n.Value)
	case pathsyntax.Root:
		return func(s *scope) ([]jsonb.Value, error) { return []jsonb.Value{s.root}, nil }
	case pathsyntax.Current:
		return func(s *scope) ([]jsonb.Value, error) { return []jsonb.Value{s.current}, nil }
	case pathsyntax.Last:
		return func(s *scope) ([]jsonb.Value, error) { return []jsonb.Value{jsonInteger(s.last)}, nil }
	case pathsyntax.Variable:
		return variable(n.Text)
	case pathsyntax.Sign:
		return c.values(n.Args[0]).unwrapped().then(signStep(n.Text))
	case pathsyntax.Arithmetic:
		return arithmetic(n.Text, c.values(n.Args[0]), c.values(n.Args[1]))
	default:
		return c.predicate(n).asValues()
	}
}

func (c *compiler) predicate(n *pathsyntax.Node) predicate {
	switch n.Form {
	case pathsyntax.Or:
		return connectPredicates(c.predicate(n.Args[0]), c.predicate(n.Args[1]), True)
	case pathsyntax.And:
		return connectPredicates(c.predicate(n.Args[0]), c.predicate(n.Args[1]), False)
	case pathsyntax.Not:
		inner := c.predicate(n.Args[0])
		return func(s *scope) Truth { return -inner(s) }
	case pathsyntax.IsUnknown:
		inner := c.predicate(n.Args[0])
		return func(s *scope) Truth { return truthOf(inner(s) == Unknown) }
	case pathsyntax.Exists:
		return existsPredicate(c.values(n.Args[0]))
	case pathsyntax.Comparison:
		return somePair(c.values(n.Args[0]).unwrapped(), c.values(n.Args[1]).unwrapped(), compareItems(n.Text))
	case pathsyntax.StartsWith:
		prefix := c.values(n.Args[1])
		if c.former {
			prefix = prefix.unwrapped()
		}
		return somePair(c.values(n.Args[0]).unwrapped(), prefix, startsWith)
	default:
		return somePair(c.values(n.Args[0]).unwrapped(), constant(jsonNull), likeRegex(c.pattern(n)))
	}
}

func (c *compiler) pattern(n *pathsyntax.Node) *regex.Regex {
	if !c.former {
		re, err := n.Regex()
		c.err = cmp.Or(c.err, err)
		return re
	}
	pattern := n.Text
	flags, quoted := strings.CutSuffix(n.Flags, "q")
	if quoted {
		pattern = regexp.QuoteMeta(pattern)
	}
	re, err := regexp.Compile("(?" + flags + ":" + pattern + ")")
	if err != nil {
		c.err = cmp.Or[error](c.err, sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %v", err))
		return nil
	}
	return regex.FromGo(re)
}

func (c *compiler) step(of sequence, n *pathsyntax.Node) sequence {
	switch n.Form {
	case pathsyntax.Member:
		return of.unwrapped().then(memberStep([]byte(n.Text)))
	case pathsyntax.EveryMember:
		return of.unwrapped().then(everyMemberStep)
	case pathsyntax.EveryElement, pathsyntax.Elements:
		return of.then(elementsStep(c.ranges(n.Args)))
	case pathsyntax.Descendants:
		return of.then(descendantsStep(n.First, n.Last)).leniently()
	case pathsyntax.Filter:
		return of.unwrapped().then(filterStep(c.predicate(n.Args[0])))
	default:
		return method(of, n)
	}
}

func (c *compiler) ranges(bounds []*pathsyntax.Node) (ranges [][2]sequence) {
	for pair := range slices.Chunk(bounds, 2) {
		first := c.values(pair[0])
		var last sequence
		if pair[1] != nil {
			last = c.values(pair[1])
		}
		ranges = append(ranges, [2]sequence{first, last})
	}
	return ranges
}

func method(of sequence, n *pathsyntax.Node) sequence {
	switch n.Text {
	case "type":
		return of.then(typeMethod)
	case "size":
		return of.then(sizeMethod)
	case "keyvalue":
		return of.unwrapped().then(keyValueMethod)
	case "datetime":
		return of.unwrapped().then(datetimeMethod(n.Value))
	}
	return of.unwrapped().then(numberMethod(n.Text))
}
