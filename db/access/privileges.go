// Package access decides what a user may do, by PostgreSQL's rules, and checks passwords.
// It only reads catalogs: a change is returned as new objects.
package access

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
)

// names and letters follow the bits of catalog.Privileges.
var names = []string{
	"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "EXECUTE", "USAGE", "CREATE", "TEMPORARY", "CONNECT",
}

const letters = "arwdDxtXUCTc"

// Named returns the privilege with a name in any case, or 0.
func Named(name string) catalog.Privileges {
	name = strings.ToUpper(name)
	if name == "TEMP" {
		return catalog.Temporary
	}
	if i := slices.Index(names, name); i >= 0 {
		return 1 << i
	}
	return 0
}

// Names lists the members of a set.
func Names(set catalog.Privileges) (members []string) {
	for i, name := range names {
		if set&(1<<i) != 0 {
			members = append(members, name)
		}
	}
	return members
}

// Letters spells a grant's privileges as an aclitem does.
func Letters(g catalog.Grant) string {
	var spelled []byte
	for i := range names {
		if g.Privileges&(1<<i) != 0 {
			spelled = append(spelled, letters[i])
		}
		if g.Options&(1<<i) != 0 {
			spelled = append(spelled, '*')
		}
	}
	return string(spelled)
}

// Applicable returns the privileges that an object can have, and those that everyone starts with.
func Applicable(c *catalog.Catalog, id catalog.ID) (all, public catalog.Privileges) {
	if id < catalog.FirstUserID {
		return catalog.OnTable | catalog.OnSchema | catalog.Execute, catalog.Select | catalog.Usage | catalog.Execute
	}
	if r := c.Relation(id); r != nil && r.Kind == catalog.Sequence {
		return catalog.OnSequence, 0
	}
	if o, ok := c.Object(id); ok {
		return o.Kind.Privileges, o.Kind.PublicPrivileges
	}
	return catalog.Usage, 0
}

// Grants returns the grants in force on an object.
func Grants(c *catalog.Catalog, id catalog.ID) []catalog.Grant {
	a := c.AccessTo(id)
	if a.Explicit {
		return a.Grants
	}
	all, public := Applicable(c, a.Object)
	grants := []catalog.Grant{{Grantee: catalog.Public, Grantor: a.Owner, Privileges: public}, {Grantee: a.Owner, Grantor: a.Owner, Privileges: all}}
	if public == 0 {
		return grants[1:]
	}
	return grants
}
