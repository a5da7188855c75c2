package catalog

// The grantees that every store has.
const (
	// Public stands for every user.
	Public ID = 0
	// RootID is the first superuser, who can be neither dropped nor demoted.
	RootID ID = 10
)

// User is a user or a role; they differ only in whether Login is set by default.
type User struct {
	ID                                 ID
	Name                               string
	Super, CreateDB, CreateUser, Login bool
	// Inherit gives it the privileges of its Roles without SET ROLE.
	Inherit bool
	// Password is nil if it has none, and no use after ValidUntilMicros.
	Password         *Verifier `cbor:",omitempty"`
	ValidUntilMicros *int64    `cbor:",omitempty"`
	// Roles lists those that it is a member of, and Administers those that it may grant.
	Roles       []ID `cbor:",omitempty"`
	Administers []ID `cbor:",omitempty"`
}

// Verifier is what SCRAM-SHA-256 keeps of a password.
type Verifier struct {
	Iterations                 int
	Salt, StoredKey, ServerKey []byte
}

// Privileges is a set of privileges. The bits are stored.
type Privileges uint16

// The privileges, in the order in which PostgreSQL prints them.
const (
	Insert Privileges = 1 << iota
	Select
	Update
	Delete
	Truncate
	References
	Trigger
	Execute
	Usage
	Create
	Temporary
	Connect
)

// Grant is what one grantor has given one grantee. Options are those that it may pass on.
type Grant struct {
	Grantee, Grantor    ID
	Privileges, Options Privileges
}

// Access says who owns an object of any kind, and who may use it. Root owns what has none.
type Access struct {
	Object, Owner ID
	// Explicit is set once Grants has replaced the defaults of the object's kind.
	Explicit bool    `cbor:",omitempty"`
	Grants   []Grant `cbor:",omitempty"`
}

// Need is a privilege on an object.
type Need struct {
	Object    ID
	Privilege Privileges
}

// PublicSchemaAccess returns the access to a new database's default schema.
func PublicSchemaAccess(schema, owner ID) *Access {
	return &Access{Object: schema, Owner: owner, Explicit: true, Grants: []Grant{
		{Grantee: owner, Grantor: owner, Privileges: Usage | Create}, {Grantee: Public, Grantor: owner, Privileges: Usage},
	}}
}

func rootUser() *User {
	return &User{ID: RootID, Name: RootUser, Super: true, CreateDB: true, CreateUser: true, Login: true, Inherit: true}
}

// User returns the user with this id, or nil.
func (c *Catalog) User(id ID) *User { return byID(c.Users, id) }

// FindUser returns the user with this name, or nil.
func (c *Catalog) FindUser(name string) *User {
	return first(c.Users, func(u *User) bool { return u.Name == name })
}

// AccessTo returns who owns and may use an object. An index goes by its relation, and the parts
// of a replacement by their view.
func (c *Catalog) AccessTo(id ID) *Access {
	if r := c.Relation(id); r != nil && r.Index != nil {
		id = r.Index.Relation
	} else if r != nil && r.Replacement != nil {
		id = r.Replacement.View
	}
	if a := byID(c.Access, id); a != nil {
		return a
	}
	return &Access{Object: id, Owner: RootID}
}

func (u *User) id() ID   { return u.ID }
func (a *Access) id() ID { return a.Object }
