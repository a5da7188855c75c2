package jsonpath

import (
	"cmp"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/db/types/jsonb"
)

const (
	// maxItems bounds the length of a sequence.
	maxItems = 1 << 22
	// itemBytes is what an item takes in a sequence that grows by appending.
	itemBytes = 48
)

// scope is one evaluation of a path.
type scope struct {
	Setting
	// root is $, and current is @ within a filter.
	root, current jsonb.Value
	// last is the last index of the array being subscripted.
	last   int
	strict bool
	// lenient says that a value of the wrong shape yields nothing, where it would be an error.
	lenient bool
	// objectIDs numbers the objects that .keyvalue() has seen, by where they lie in memory.
	objectIDs map[*byte]int
	// madeBytes is the size of what it has made of them.
	madeBytes int
	// fatal is an error that nothing suppresses.
	fatal error
}

// sequence is a compiled expression, which yields a sequence of items.
type sequence func(s *scope) ([]jsonb.Value, error)

// predicate is a compiled condition. An error inside one makes it Unknown.
type predicate func(s *scope) Truth

// Truth is a value of SQL's three-valued logic.
type Truth int8

// The truth values. Their order makes OR the maximum, and NOT the negation.
const (
	False Truth = iota - 1
	Unknown
	True
)

func truthOf(b bool) Truth { return Truth(2*types.Bit(b) - 1) }

// misfit returns the error of a value of the wrong shape, or nil where such a value is skipped.
func (s *scope) misfit(code sqlerr.Code, message string) error {
	if s.lenient {
		return nil
	}
	return &sqlerr.Error{Code: code, Message: message}
}

// abort notes an error that nothing suppresses, unless it is nil, and returns the first such.
func (s *scope) abort(err error) error {
	s.fatal = cmp.Or(s.fatal, err)
	return s.fatal
}

// check reports a step that has looked at so many bytes, and has made a sequence. It returns the fatal error, if any.
func (s *scope) check(items []jsonb.Value, seenBytes int) error {
	const stepsPerItem = 64
	s.Watcher.Work(stepsPerItem + seenBytes)
	s.Watcher.Scratch(itemBytes*len(items) + s.madeBytes)
	if len(items) > maxItems {
		s.fatal = sqlerr.New(sqlerr.ProgramLimitExceeded, "jsonpath yields more than %d items", maxItems)
	}
	return s.fatal
}

// then applies a step to each item. With an error it also returns the results that came before.
func (v sequence) then(step step) sequence {
	return func(s *scope) (out []jsonb.Value, err error) {
		items, earlier := v(s)
		for _, item := range items {
			if !item.IsScalar() && item.Kind() != datetimeKind {
				s.Watcher.Scratch(itemBytes * (len(items) + len(out) + item.Len()))
			}
			out, err = step(s, out, item)
			if cmp.Or(err, s.check(out, len(item))) != nil {
				return out, cmp.Or(err, s.fatal)
			}
		}
		return out, earlier
	}
}

// unwrapped replaces each array by its elements, in lax mode.
func (v sequence) unwrapped() sequence {
	return v.then(func(s *scope, out []jsonb.Value, item jsonb.Value) ([]jsonb.Value, error) {
		if s.strict || item.Kind() != jsonb.Array {
			return append(out, item), nil
		}
		return appendJSONValues(out, item), nil
	})
}

// leniently makes the steps after v skip values of the wrong shape, even in strict mode, until the enclosing
// operand ends. The accessor .** needs that, since it yields values of every shape.
func (v sequence) leniently() sequence {
	return func(s *scope) ([]jsonb.Value, error) {
		items, err := v(s)
		s.lenient = true
		return items, err
	}
}

// operand evaluates one operand of a predicate.
func (v sequence) operand(s *scope) ([]jsonb.Value, error) {
	defer func(outer bool) { s.lenient = outer }(s.lenient)
	return v(s)
}

func constant(j jsonb.Value) sequence {
	return func(*scope) ([]jsonb.Value, error) { return []jsonb.Value{j}, nil }
}

func variable(name string) sequence {
	return func(s *scope) ([]jsonb.Value, error) {
		if value := s.Variables.Field([]byte(name)); value != nil {
			return []jsonb.Value{value}, nil
		}
		return nil, s.abort(sqlerr.New(sqlerr.UndefinedObject, "could not find jsonpath variable %q", name))
	}
}

// asValues makes a predicate yield its truth as one item: true, false, or null for unknown.
func (p predicate) asValues() sequence {
	return func(s *scope) ([]jsonb.Value, error) {
		kind := jsonb.Null
		switch p(s) {
		case True:
			kind = jsonb.True
		case False:
			kind = jsonb.False
		}
		return []jsonb.Value{{byte(kind)}}, nil
	}
}

// connectPredicates is OR where true decides, and AND where false does.
func connectPredicates(left, right predicate, decisive Truth) predicate {
	return func(s *scope) Truth {
		first := left(s)
		switch {
		case first == decisive:
			return decisive
		case decisive == True:
			return max(first, right(s))
		}
		return min(first, right(s))
	}
}

func (s *scope) exists(items []jsonb.Value, err error) Truth {
	if err != nil && (s.strict || len(items) == 0) {
		return Unknown
	}
	return truthOf(len(items) > 0)
}

func existsPredicate(v sequence) predicate {
	return func(s *scope) Truth { return s.exists(v.operand(s)) }
}

// somePair is a comparison of two sequences: true if any pair of their items passes the test. In strict mode,
// one unknown pair makes it unknown.
func somePair(left, right sequence, test pairTest) predicate {
	return func(s *scope) Truth {
		lefts, leftErr := left.operand(s)
		rights, rightErr := right.operand(s)
		result := False
		for _, a := range lefts {
			for _, b := range rights {
				truth := test(s, a, b)
				if truth == Unknown && s.strict || s.check(nil, len(a)+len(b)) != nil {
					return Unknown
				}
				result = max(result, truth)
			}
		}
		if leftErr != nil || rightErr != nil {
			return Unknown
		}
		return result
	}
}
