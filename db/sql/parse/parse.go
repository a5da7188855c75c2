package parse

import "github.com/freshet-db/freshet/db/sqlerr"

// Parse returns the statements of a text.
func Parse(text string) ([]Statement, error) { return nil, sqlerr.Unsupported("parsing") }
