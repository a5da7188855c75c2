package resolve

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// FindExtension returns an installed extension, or an error with the code UndefinedObject.
func (ns *Names) FindExtension(name string) (*catalog.Extension, error) {
	if x := ns.Catalog.FindExtension(ns.Database.ID, name); x != nil {
		return x, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "extension %q does not exist", name)
}

// HasExtension reports whether an extension is installed in a schema, or on the search path if that is empty.
func (ns *Names) HasExtension(schema, name string) bool {
	x := ns.Catalog.FindExtension(ns.Database.ID, name)
	return x != nil && slices.ContainsFunc(ns.candidates(schema), func(s *catalog.Schema) bool { return s.ID == x.Schema && ns.mayUse(s) })
}
