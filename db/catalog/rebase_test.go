package catalog

import (
	"testing"

	"github.com/freshet-db/freshet/db/codec"
)

// Two changes go together or conflict whichever of them commits first.
func TestRebase(t *testing.T) {
	const schema, table, ann, team, first, second ID = FirstUserID + 1, 20000, 20001, 20002, 30000, 30001
	relation := func(id ID, name string, inputs ...ID) *Change {
		return &Change{Relations: []*Relation{{ID: id, Schema: schema, Name: name, DependsOn: inputs}}}
	}
	user := func(id ID, name string, roles ...ID) *Change {
		return &Change{Users: []*User{{ID: id, Name: name, Roles: roles}}}
	}
	drop := func(id ID) *Change { return &Change{Drop: []ID{id}} }
	grant := &Change{Access: []*Access{{Object: table, Owner: RootID, Grants: []Grant{{Grantee: ann, Grantor: RootID}}}}}
	sink := &Change{Relations: []*Relation{{ID: second, Schema: schema, Name: "k", Kind: Sink, Delivery: &Delivery{Table: table}}}}
	base := New().Apply(relation(table, "t")).Apply(user(ann, "ann")).Apply(user(team, "team"))
	for _, c := range []struct {
		name     string
		a, b     *Change
		conflict bool
	}{
		{"two new tables", relation(first, "a"), relation(second, "b"), false},
		{"two views of one table", relation(first, "a", table), relation(second, "b", table), false},
		{"a drop and a new table", drop(table), relation(second, "b"), false},
		{"one name", relation(first, "a"), relation(second, "a"), true},
		{"two edits", relation(table, "a"), relation(table, "b"), true},
		{"two drops", drop(table), drop(table), true},
		{"a view of an edited table", relation(table, "a"), relation(second, "b", table), true},
		{"a table in a dropped schema", drop(schema), relation(second, "b"), true},
		{"a grant to a dropped user", drop(ann), grant, true},
		{"a grant on a dropped table", drop(table), grant, true},
		{"an index on a sink's table", relation(first, "i", table), sink, true},
		{"a cycle of roles", user(ann, "ann", team), user(team, "team", ann), true},
	} {
		for _, order := range [][2]*Change{{c.a, c.b}, {c.b, c.a}} {
			// The latest catalog is a copy, as that of a replica which has been loaded anew.
			latest, err := codec.Decode[Catalog](codec.Encode(base.Apply(order[0])))
			if err != nil {
				t.Fatal(err)
			}
			rebased, _ := Rebase(base, base.Apply(order[1]), &latest)
			if conflict := rebased == nil; conflict != c.conflict {
				t.Errorf("%s: conflict is %v", c.name, conflict)
			} else if !conflict && !rebased.Diff(latest.Apply(order[1])).IsEmpty() {
				t.Errorf("%s: the result is not that of both changes", c.name)
			}
		}
	}
}
