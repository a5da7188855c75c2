// Package schema pins the stored schema in testdata/schema.txt. It has only tests.
//
// The file has a line for each stored field and constant, and the tests fail if one of them changes
// or goes. They also fail until an addition is written down, which this does:
//
//	go test ./pgserver/upgrade/schema -add
//
// Type names in the file are labels, taken from Go when a line was added. Types are matched by where
// they stand, so renaming a Go type, field or constant changes nothing.
package schema
