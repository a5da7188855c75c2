package access

import (
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
)

// Rights is what one user may do in one version of the catalog.
type Rights struct {
	*catalog.User
	Catalog *catalog.Catalog
	// holders is the user and then the roles whose privileges it inherits.
	holders []catalog.ID
}

// Of returns a user's rights. One that does not exist has only what everyone has.
func Of(c *catalog.Catalog, id catalog.ID) *Rights {
	user := c.User(id)
	if user == nil {
		return &Rights{User: &catalog.User{ID: id}, Catalog: c}
	}
	return &Rights{User: user, Catalog: c, holders: rolesOf(c, id, true)}
}

// rolesOf returns a user and the roles that it belongs to, directly or through other roles.
func rolesOf(c *catalog.Catalog, id catalog.ID, inheritedOnly bool) []catalog.ID {
	all := []catalog.ID{id}
	for i := 0; i < len(all); i++ {
		if user := c.User(all[i]); user != nil && (user.Inherit || !inheritedOnly) {
			for _, role := range user.Roles {
				if !slices.Contains(all, role) {
					all = append(all, role)
				}
			}
		}
	}
	return all
}

// IsMember reports whether a user is the role, or belongs to it directly or through other roles.
func IsMember(c *catalog.Catalog, user, role catalog.ID) bool {
	return slices.Contains(rolesOf(c, user, false), role)
}

// MayBecome reports whether the user may SET ROLE to another.
func (r *Rights) MayBecome(role catalog.ID) bool { return r.Super || IsMember(r.Catalog, r.ID, role) }

// ActsAs reports whether the user has another's privileges.
func (r *Rights) ActsAs(role catalog.ID) bool { return r.Super || slices.Contains(r.holders, role) }

// MayAdminister reports whether the user may grant a role. Only a superuser may grant a superuser role.
func (r *Rights) MayAdminister(role *catalog.User) bool {
	return r.Super || !role.Super && slices.ContainsFunc(r.holders, func(id catalog.ID) bool {
		return slices.Contains(r.Catalog.User(id).Administers, role.ID)
	})
}

// Owns reports whether the user may alter and drop an object.
func (r *Rights) Owns(id catalog.ID) bool { return r.Super || r.ActsAs(r.Catalog.AccessTo(id).Owner) }

// Has reports whether the user has any of some privileges on an object.
func (r *Rights) Has(id catalog.ID, wanted catalog.Privileges) bool {
	return r.Super || slices.ContainsFunc(Grants(r.Catalog, id), func(g catalog.Grant) bool {
		return g.Privileges&wanted != 0 && (g.Grantee == catalog.Public || r.ActsAs(g.Grantee))
	})
}

// Grantor returns in whose name the user grants or revokes, and which of the wanted privileges
// that role may pass on.
func (r *Rights) Grantor(id catalog.ID, wanted catalog.Privileges) (grantor catalog.ID, options catalog.Privileges) {
	if r.Owns(id) {
		return r.Catalog.AccessTo(id).Owner, wanted
	}
	for _, holder := range r.holders {
		var held catalog.Privileges
		for _, g := range Grants(r.Catalog, id) {
			if g.Grantee == holder {
				held |= g.Options & wanted
			}
		}
		if len(Names(held)) > len(Names(options)) {
			grantor, options = holder, held
		}
	}
	return grantor, options
}

// Lapsed checks that the owner of a view still has the privileges that its query needs, and likewise for the
// views that it reads. It returns an object on which a privilege has been lost, or 0.
func Lapsed(c *catalog.Catalog, relation catalog.ID) catalog.ID {
	seen := map[catalog.ID]bool{}
	for pending := []catalog.ID{relation}; len(pending) > 0; pending = pending[1:] {
		r := c.Relation(pending[0])
		if r == nil || seen[r.ID] {
			continue
		}
		seen[r.ID] = true
		if r.Index != nil {
			pending = append(pending, r.Index.Relation)
		}
		owner := Of(c, c.AccessTo(r.ID).Owner)
		for _, need := range r.Needs {
			if !owner.Has(need.Object, need.Privilege) {
				return need.Object
			}
			pending = append(pending, need.Object)
		}
	}
	return 0
}
