package catalog

import "slices"

// Extension is an installed extension. Its functions are built in, and it makes them callable in its schema.
type Extension struct {
	ID      ID     `cbor:"ID"`
	Schema  ID     `cbor:"Schema"`
	Name    string `cbor:"Name"`
	Comment string `cbor:"Comment,omitempty"`
}

func (x *Extension) id() ID { return x.ID }

// AvailableExtension is an extension that can be installed.
type AvailableExtension struct {
	Name, Version, Comment string
	// Functions can be called only where the extension is installed, but for RandomUUID.
	Functions []string
}

// RandomUUID is the one function of an extension that pg_catalog has too.
const RandomUUID = "gen_random_uuid"

// AvailableExtensions lists them all.
var AvailableExtensions = []AvailableExtension{
	{Name: "pgcrypto", Version: "1.3", Comment: "cryptographic functions", Functions: []string{RandomUUID}},
	{Name: "uuid-ossp", Version: "1.1", Comment: "generate universally unique identifiers (UUIDs)", Functions: []string{
		"uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v3", "uuid_generate_v4", "uuid_generate_v5",
		"uuid_nil", "uuid_ns_dns", "uuid_ns_url", "uuid_ns_oid", "uuid_ns_x500",
	}},
}

// FindAvailableExtension returns the extension of this name, or nil.
func FindAvailableExtension(name string) *AvailableExtension {
	for i := range AvailableExtensions {
		if AvailableExtensions[i].Name == name {
			return &AvailableExtensions[i]
		}
	}
	return nil
}

// ExtensionWith returns the name of the extension that has a function, or "".
func ExtensionWith(function string) string {
	for _, x := range AvailableExtensions {
		if slices.Contains(x.Functions, function) {
			return x.Name
		}
	}
	return ""
}

// FindExtension returns a database's extension with this name, or nil.
func (c *Catalog) FindExtension(database ID, name string) *Extension {
	return first(c.Extensions, func(x *Extension) bool { return x.Name == name && c.Schema(x.Schema).Database == database })
}
