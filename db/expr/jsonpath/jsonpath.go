// Package jsonpath compiles and runs SQL/JSON paths, such as `$.a[*] ? (@ > 1)`, as PostgreSQL does.
//
// A path compiles to nested Go functions, each of which yields a sequence of JSON items. In lax mode,
// the default, arrays are unwrapped as needed and a value of the wrong shape yields nothing; in strict
// mode it is an error. The size and depth of a path and the number of its items are bounded.
package jsonpath

import (
	"time"

	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types/jsonb"
	"github.com/freshet-db/freshet/db/types/regex"
)

// Path is a compiled path. It never changes.
type Path struct {
	strict bool
	values sequence
}

// Result is what a path yields from one target. The items share the target's memory.
type Result struct {
	// Items are those that were found before Err, if any, ended the search.
	Items []jsonb.Value
	// Exists is what the predicate exists() makes of the items and the error.
	Exists Truth
	// Err is an error that the data caused, such as a missing key. A silent call ignores it.
	Err error
}

// Setting is what a run needs besides its target.
type Setting struct {
	// Watcher is told what the run uses, and may end it.
	Watcher regex.Watcher
	// Variables is an object, or nil.
	Variables jsonb.Value
	// Zone is that of the dates and times that name none. If it is nil, they cannot be compared with those that do.
	Zone      *time.Location
	NowMicros int64
}

// ErrNotBoolean is the error of a path that is used as a predicate and yields anything but one boolean.
var ErrNotBoolean = sqlerr.New(singletonRequired, "single boolean result is expected")

// Run applies the path to a target. The error is one that even a silent call must report, such as
// a missing variable or too many items.
func (p *Path) Run(target jsonb.Value, setting Setting) (Result, error) {
	if setting.Variables == nil {
		setting.Variables = jsonNull
	}
	s := &scope{Setting: setting, root: target, strict: p.strict, lenient: !p.strict}
	items, err := p.values(s)
	if s.fatal != nil {
		return Result{}, s.fatal
	}
	for i, item := range items {
		if item.Kind() == datetimeKind {
			items[i] = datetimeOf(item).asString()
		}
	}
	return Result{Items: items, Exists: s.exists(items, err), Err: err}, nil
}
