package dense

// A Span is the numbers from Start up to but excluding End. It is empty unless End is the greater.
type Span struct{ Start, End int64 }

// Between returns the span from start up to but excluding end.
func Between(start, end int64) Span { return Span{Start: start, End: end} }

// Len returns how many numbers the span has.
func (s Span) Len() int64 { return max(s.End-s.Start, 0) }

// Intersect returns the numbers that are in both spans.
func (s Span) Intersect(t Span) Span { return Between(max(s.Start, t.Start), min(s.End, t.End)) }

// Shift adds to both ends.
func (s Span) Shift(by int64) Span { return Between(s.Start+by, s.End+by) }
