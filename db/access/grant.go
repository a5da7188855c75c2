package access

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
)

// Edit returns a copy of an object's owner and grants for Give and Take to change. The default grants are made
// explicit in it.
func Edit(c *catalog.Catalog, id catalog.ID) *catalog.Access {
	a := *c.AccessTo(id)
	a.Grants = slices.Clone(Grants(c, id))
	a.Explicit = true
	return &a
}

func indexOf(a *catalog.Access, g catalog.Grant) int {
	return slices.IndexFunc(a.Grants, func(old catalog.Grant) bool { return old.Grantee == g.Grantee && old.Grantor == g.Grantor })
}

// Give applies a GRANT to a copy from Edit.
func Give(a *catalog.Access, g catalog.Grant) {
	if i := indexOf(a, g); i >= 0 {
		a.Grants[i].Privileges |= g.Privileges
		a.Grants[i].Options |= g.Options
	} else {
		a.Grants = append(a.Grants, g)
	}
}

// Take applies a REVOKE to a copy from Edit. It also removes the grants that depended on a revoked grant
// option, and reports whether there were any, which is an error without CASCADE.
func Take(a *catalog.Access, g catalog.Grant) (cascaded bool) {
	if i := indexOf(a, g); i >= 0 {
		a.Grants[i].Privileges &^= g.Privileges
		a.Grants[i].Options &^= g.Privileges | g.Options
	}
	// A grant option counts only if a chain of grants leads to it from the owner, so a cycle of grants does
	// not keep itself valid.
	options := map[catalog.ID]catalog.Privileges{a.Owner: ^catalog.Privileges(0)}
	for grew := true; grew; {
		grew = false
		for _, g := range a.Grants {
			if more := g.Options & options[g.Grantor] &^ options[g.Grantee]; more != 0 {
				options[g.Grantee] |= more
				grew = true
			}
		}
	}
	for i, g := range a.Grants {
		cascaded = cascaded || g.Privileges&^options[g.Grantor] != 0
		a.Grants[i].Privileges &= options[g.Grantor]
		a.Grants[i].Options &= options[g.Grantor]
	}
	a.Grants = slices.DeleteFunc(a.Grants, func(g catalog.Grant) bool { return g.Privileges == 0 })
	return cascaded
}

// Transferred returns an access in which a new owner has taken the old one's place.
func Transferred(old *catalog.Access, owner catalog.ID) *catalog.Access {
	a := &catalog.Access{Object: old.Object, Owner: owner, Explicit: old.Explicit}
	for _, g := range old.Grants {
		if g.Grantee == old.Owner {
			g.Grantee = owner
		}
		if g.Grantor == old.Owner {
			g.Grantor = owner
		}
		Give(a, g)
	}
	return a
}
