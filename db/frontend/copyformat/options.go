// Package copyformat reads and writes the text, CSV and binary formats of PostgreSQL's COPY.
// It deals in fields of bytes; their values are the caller's.
package copyformat

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// Kind is one of the formats.
type Kind uint8

// The formats.
const (
	Text Kind = iota
	CSV
	Binary
)

const (
	signature   = "PGCOPY\n\xff\r\n\x00"
	endMarker   = `\.`
	maxRowBytes = 128 << 20
)

// Option is one entry of COPY's WITH list. Columns is set for the FORCE options; Value "*" is all.
type Option struct {
	Name, Value string
	Columns     []string
}

// Format is a format with its options, for a list of columns.
type Format struct {
	Kind    Kind
	columns []string
	null    string
	// header says that the first line names the columns, and matchHeader that it must name them exactly.
	header, matchHeader                 bool
	delimiter, quote, escape            byte
	forceQuote, forceNull, forceNotNull []bool
}

// New checks the options of a COPY of these columns. in is set for COPY FROM.
func New(options []Option, columns []string, in bool) (*Format, error) {
	n := len(columns)
	f := &Format{
		columns:      columns,
		null:         `\N`,
		delimiter:    '\t',
		quote:        '"',
		forceQuote:   make([]bool, n),
		forceNull:    make([]bool, n),
		forceNotNull: make([]bool, n),
	}
	if i := slices.IndexFunc(options, func(o Option) bool { return o.Name == "format" }); i >= 0 {
		switch options[i].Value {
		case "text":
		case "csv":
			f.Kind = CSV
			f.null = ""
			f.delimiter = ','
		case "binary":
			f.Kind = Binary
		default:
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "COPY format %q not recognized", options[i].Value).
				WithHint("The formats are text, csv and binary.")
		}
	}
	for i, option := range options {
		if slices.ContainsFunc(options[:i], func(o Option) bool { return o.Name == option.Name }) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options")
		}
		if err := f.allow(option.Name, in); err != nil {
			return nil, err
		}
		if err := f.set(option, in); err != nil {
			return nil, err
		}
	}
	if f.escape == 0 {
		f.escape = f.quote
	}
	return f, f.check()
}

func (f *Format) allow(option string, in bool) error {
	forced := strings.HasPrefix(option, "force_")
	switch {
	case f.Kind == Binary && (option == "delimiter" || option == "null" || option == "header"):
		return sqlerr.New(sqlerr.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(option))
	case f.Kind != CSV && (forced || option == "quote" || option == "escape"):
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s available only in CSV mode", option)
	case forced && in == (option == "force_quote"):
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s is not available in this direction", option)
	}
	return nil
}

func (f *Format) set(o Option, in bool) error {
	switch o.Name {
	case "format", "freeze":
	case "null":
		f.null = o.Value
	case "delimiter":
		return setByte(&f.delimiter, o)
	case "quote":
		return setByte(&f.quote, o)
	case "escape":
		return setByte(&f.escape, o)
	case "header":
		return f.setHeader(strings.ToLower(o.Value), in)
	case "force_quote":
		return f.mark(f.forceQuote, o)
	case "force_null":
		return f.mark(f.forceNull, o)
	case "force_not_null":
		return f.mark(f.forceNotNull, o)
	case "encoding":
		if !slices.Contains([]string{"utf8", "utf-8", "unicode"}, strings.ToLower(o.Value)) {
			return sqlerr.Unsupported("COPY in encoding %q", o.Value)
		}
	case "default":
		return sqlerr.Unsupported("COPY's DEFAULT option")
	default:
		return sqlerr.New(sqlerr.SyntaxError, "option %q not recognized", o.Name)
	}
	return nil
}

func setByte(to *byte, o Option) error {
	if len(o.Value) != 1 {
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s must be a single one-byte character", o.Name)
	}
	*to = o.Value[0]
	return nil
}

func (f *Format) setHeader(value string, in bool) error {
	switch {
	case value == "" || value == "true" || value == "on" || value == "1":
		f.header = true
	case value == "match" && in:
		f.header, f.matchHeader = true, true
	case value != "false" && value != "off" && value != "0":
		return sqlerr.New(sqlerr.SyntaxError, `header requires a Boolean value, or "match" in COPY FROM`)
	}
	return nil
}

func (f *Format) mark(marks []bool, o Option) error {
	for _, name := range o.Columns {
		if !slices.Contains(f.columns, name) {
			return sqlerr.New(sqlerr.InvalidColumnReference, "%s column %q not referenced by COPY", strings.ToUpper(o.Name), name)
		}
	}
	for i, name := range f.columns {
		marks[i] = o.Value == "*" || slices.Contains(o.Columns, name)
	}
	return nil
}

func (f *Format) check() error {
	var problem string
	switch delimiter := string(rune(f.delimiter)); {
	case strings.ContainsAny(delimiter+f.null, "\r\n"):
		problem = "COPY delimiter and null representation cannot use newline or carriage return"
	case f.Kind == Text && strings.ContainsAny(delimiter, `\.abcdefghijklmnopqrstuvwxyz0123456789`):
		problem = `COPY delimiter cannot be "` + delimiter + `"`
	case f.Kind == CSV && f.delimiter == f.quote:
		problem = "COPY delimiter and quote must be different"
	case strings.Contains(f.null, delimiter):
		problem = "COPY delimiter must not appear in the NULL specification"
	case f.Kind == CSV && strings.IndexByte(f.null, f.quote) >= 0:
		problem = "CSV quote character must not appear in the NULL specification"
	default:
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "%s", problem)
}
