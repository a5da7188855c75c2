package plan

import "github.com/freshet-db/freshet/db/expr"

// Reading is an expression of now() that reads no column, and that rises with the clock.
type Reading struct {
	Expr *expr.Expr `cbor:"Expr"`
	// SlackMicros is 0 if it never falls. Otherwise, as around the end of a month or a change of a
	// zone's offset, it never falls below what it was that long ago.
	SlackMicros int64 `cbor:"SlackMicros,omitempty"`
}

// ClockFilter compares a column with a reading of the clock. A row is ahead of the clock until the
// reading has passed its value, and is behind it from then on. A NULL is neither.
type ClockFilter struct {
	Column int     `cbor:"Column"`
	Clock  Reading `cbor:"Clock"`
	// Expires says that the rows ahead are the ones that pass, and not those behind.
	Expires bool `cbor:"Expires,omitempty"`
	// EqualIsAhead places a value that equals the reading.
	EqualIsAhead bool `cbor:"EqualIsAhead,omitempty"`
	// Unless, if set, is a boolean column that lets a row pass whatever the time.
	Unless *int `cbor:"Unless,omitempty"`
	// Distribution lists the columns whose hash is a row's vnode.
	Distribution []int `cbor:"Distribution,omitempty"`
}

// Series is generate_series from a constant up to a reading of the clock, which never falls. Its input
// is one row without columns, and it yields each tick and its ordinality once.
type Series struct {
	Start *expr.Expr `cbor:"Start"`
	Step  *expr.Expr `cbor:"Step"`
	Stop  Reading    `cbor:"Stop"`
	// Wanted, if set, is a condition on a tick, as column 0, and on now(). A tick that fails it with the
	// clock set back by SlackMicros will never be of use, nor will any earlier one.
	Wanted      *expr.Expr `cbor:"Wanted,omitempty"`
	SlackMicros int64      `cbor:"SlackMicros,omitempty"`
}

func (in names) clockFilter(f *ClockFilter) string {
	operator := "<"
	if f.Expires {
		operator = ">"
	}
	if f.Expires == f.EqualIsAhead {
		operator += "="
	}
	text := phrase("ClockFilter", in[f.Column], operator, in.expr(f.Clock.Expr))
	if f.Unless != nil {
		text += " or " + in[*f.Unless]
	}
	return text
}

func (out names) series(s *Series) string {
	return phrase("Series from", out.expr(s.Start), "to", out.expr(s.Stop.Expr), "by", out.expr(s.Step), labelled("skipping until", out.expr(s.Wanted)))
}
