package catalog

// The grantees that every store has.
const (
	// Public stands for every user.
	Public ID = 0
	// RootID is the first superuser, who can be neither dropped nor demoted.
	RootID ID = 10
)

// RootUser is the name of the first superuser.
const RootUser = "root"

// User is a user or a role; they differ only in whether Login is set by default.
type User struct {
	ID         ID     `cbor:"ID"`
	Name       string `cbor:"Name"`
	Super      bool   `cbor:"Super"`
	CreateDB   bool   `cbor:"CreateDB"`
	CreateUser bool   `cbor:"CreateUser"`
	Login      bool   `cbor:"Login"`
	// Inherit gives it the privileges of its Roles without SET ROLE.
	Inherit bool `cbor:"Inherit"`
	// Password is nil if it has none. It is refused after ValidUntilMicros, if that is set.
	Password         *Verifier `cbor:"Password,omitempty"`
	ValidUntilMicros *int64    `cbor:"ValidUntilMicros,omitempty"`
	// Roles lists the roles that it is a member of, and Administers the roles that it may grant to others.
	Roles       []ID `cbor:"Roles,omitempty"`
	Administers []ID `cbor:"Administers,omitempty"`
}

// Verifier is what SCRAM-SHA-256 keeps of a password.
type Verifier struct {
	Iterations int    `cbor:"Iterations"`
	Salt       []byte `cbor:"Salt"`
	StoredKey  []byte `cbor:"StoredKey"`
	ServerKey  []byte `cbor:"ServerKey"`
}

// Privileges is a set of privileges. The bits are stored.
type Privileges uint16

// The privileges, in the order in which PostgreSQL prints them.
const (
	Insert     Privileges = 1 << 0
	Select     Privileges = 1 << 1
	Update     Privileges = 1 << 2
	Delete     Privileges = 1 << 3
	Truncate   Privileges = 1 << 4
	References Privileges = 1 << 5
	Trigger    Privileges = 1 << 6
	Execute    Privileges = 1 << 7
	Usage      Privileges = 1 << 8
	Create     Privileges = 1 << 9
	Temporary  Privileges = 1 << 10
	Connect    Privileges = 1 << 11
)

// Known implements codec.Enum.
func (p Privileges) Known() bool { return p < Connect<<1 }

// The privileges that a database, a schema and a relation can have.
const (
	OnDatabase = Create | Temporary | Connect
	OnSchema   = Usage | Create
	OnTable    = Insert | Select | Update | Delete | Truncate | References | Trigger
)

// Grant is the privileges that one grantor has given one grantee. Options are those of them that the grantee
// may pass on, by WITH GRANT OPTION.
type Grant struct {
	Grantee    ID         `cbor:"Grantee"`
	Grantor    ID         `cbor:"Grantor"`
	Privileges Privileges `cbor:"Privileges"`
	Options    Privileges `cbor:"Options"`
}

// Access says who owns an object of any kind, and who may use it. An object with no Access belongs to root.
type Access struct {
	Object ID `cbor:"Object"`
	Owner  ID `cbor:"Owner"`
	// Explicit is set once Grants has replaced the defaults of the object's kind.
	Explicit bool    `cbor:"Explicit,omitempty"`
	Grants   []Grant `cbor:"Grants,omitempty"`
}

// Need is a privilege on an object that a relation's query uses.
type Need struct {
	Object    ID         `cbor:"Object"`
	Privilege Privileges `cbor:"Privilege"`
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

// AccessTo returns who owns and may use an object. An index has the access of its relation, and the hidden
// views of a replacement have that of the view that they replace.
func (c *Catalog) AccessTo(id ID) *Access {
	if r := c.Relation(id); r != nil && r.Replacement != nil {
		id = r.Replacement.View
	}
	if r := c.Relation(id); r != nil && r.Index != nil {
		id = r.Index.Relation
	}
	if a := byID(c.Access, id); a != nil {
		return a
	}
	return &Access{Object: id, Owner: RootID}
}

func (u *User) id() ID   { return u.ID }
func (a *Access) id() ID { return a.Object }
