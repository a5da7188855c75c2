package plan

import "github.com/freshet-db/freshet/db/expr"

// Reading is an expression of now() that reads no column and increases with time, such as now() - INTERVAL '1
// hour'.
type Reading struct {
	Expr *expr.Expr `cbor:"Expr"`
	// SlackMicros is 0 if the value never decreases. Some values step back now and then:
	// now() - INTERVAL '1 month' goes through 28 February on each of 28 to 31 March, and a change of a
	// zone's offset has a like effect. Such a value never falls below what it was SlackMicros ago.
	SlackMicros int64 `cbor:"SlackMicros,omitempty"`
}

// ClockFilter is a temporal filter: it compares a column with the clock, and inserts or retracts rows as time
// passes. A row is "ahead" until the reading has passed its value, and "behind" from then on. A row with NULL
// is neither.
//
//	WHERE at > now()     passes the rows ahead, so each row expires
//	WHERE at <= now()    passes the rows behind, so each row is delayed
type ClockFilter struct {
	Column int     `cbor:"Column"`
	Clock  Reading `cbor:"Clock"`
	// Expires is true if the rows ahead pass (> and >=), and false if those behind do (< and <=).
	Expires bool `cbor:"Expires,omitempty"`
	// EqualIsAhead says that a value equal to the reading counts as ahead (>= and <).
	EqualIsAhead bool `cbor:"EqualIsAhead,omitempty"`
	// Unless, if set, is a boolean column that lets a row pass whatever the time.
	Unless *int `cbor:"Unless,omitempty"`
	// Distribution lists the columns whose hash is a row's vnode.
	Distribution []int `cbor:"Distribution,omitempty"`
}

// Series is generate_series(Start, Stop, Step) where Stop follows the clock and never decreases. Its input is
// one row without columns. It yields each element, or tick, with its ordinality, once the clock reaches it.
type Series struct {
	Start *expr.Expr `cbor:"Start"`
	Step  *expr.Expr `cbor:"Step"`
	Stop  Reading    `cbor:"Stop"`
	// Wanted, if set, is the condition of a temporal filter above, over the tick as column 0 and now(). It
	// lets the series skip ticks that have already expired: a tick that fails it with the clock set back by
	// SlackMicros will never pass, nor will any earlier one.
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
