// Package sqlerr is the error that users see: a SQLSTATE, what happened, why, and what to do.
package sqlerr

import (
	"errors"
	"fmt"
)

// Code is a five-character SQLSTATE.
type Code string

// Error is a failure reported to a client.
type Error struct {
	Code    Code   `cbor:"Code"`
	Message string `cbor:"Message"`
	Detail  string `cbor:"Detail,omitempty"`
	Hint    string `cbor:"Hint,omitempty"`
	// Position is the 1-based byte offset in the statement text, or 0.
	Position int `cbor:"Position,omitempty"`
	// Routine is PostgreSQL's function, for the few errors that drivers recognise by it.
	Routine string `cbor:"Routine,omitempty"`
	// Subject is for the client whose statement failed. It is neither stored nor sent between roles.
	Subject Subject `cbor:"-"`
}

// Subject names what a violated constraint belongs to. Drivers show it as fields of the error.
type Subject struct{ Schema, Table, Column, Constraint string }

func (e *Error) Error() string { return e.Message }

// New returns an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses a feature by name.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...))
}

// WithDetail returns a copy of e that says why.
func (e *Error) WithDetail(format string, args ...any) *Error {
	c := *e
	c.Detail = fmt.Sprintf(format, args...)
	return &c
}

// WithHint returns a copy of e that says what to do next.
func (e *Error) WithHint(format string, args ...any) *Error {
	c := *e
	c.Hint = fmt.Sprintf(format, args...)
	return &c
}

// About returns a copy of e that names its subject.
func (e *Error) About(subject Subject) *Error {
	c := *e
	c.Subject = subject
	return &c
}

// At returns a copy of e that points at a 0-based byte offset, as the parser reports it.
// A negative offset, or a position that is already set, changes nothing.
func (e *Error) At(offset int32) *Error {
	c := *e
	if c.Position == 0 && offset >= 0 {
		c.Position = int(offset) + 1
	}
	return &c
}

// From returns the Error inside a non-nil err. Anything else becomes an internal error.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: InternalError, Message: err.Error()}
}

// Is reports whether err carries the code.
func Is(err error, code Code) bool { return err != nil && From(err).Code == code }
