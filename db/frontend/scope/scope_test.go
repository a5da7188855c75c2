package scope_test

import (
	"slices"
	"testing"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/scope/scopetest"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// The objects of newCluster.
const (
	ann = catalog.FirstUserID + 100 + iota
	private
	publicOrders
	privateOrders
	report
)

// newCluster has a user ann with no grants, a table orders in each of the schemas public and
// private, and a view of the first, public.report.
func newCluster() *scopetest.Cluster {
	cluster := scopetest.New()
	c := cluster.State.Catalog
	database := c.FindDatabase(catalog.DefaultDatabase).ID
	public := c.FindSchema(database, catalog.DefaultSchema).ID
	cluster.Alter(&catalog.Change{
		Users:   []*catalog.User{{ID: ann, Name: "ann", Login: true, Inherit: true}},
		Schemas: []*catalog.Schema{{ID: private, Database: database, Name: "private"}},
		Relations: []*catalog.Relation{
			{ID: publicOrders, Schema: public, Name: "orders", Kind: catalog.Table},
			{ID: privateOrders, Schema: private, Name: "orders", Kind: catalog.Table},
			{ID: report, Schema: public, Name: "report", Kind: catalog.View, DependsOn: []catalog.ID{publicOrders}},
		},
	})
	return cluster
}

func grantToAnn(cluster *scopetest.Cluster, object catalog.ID, privileges catalog.Privileges) {
	edited := access.Edit(cluster.State.Catalog, object)
	access.Give(edited, catalog.Grant{Grantee: ann, Grantor: catalog.RootID, Privileges: privileges})
	cluster.Alter(&catalog.Change{Access: []*catalog.Access{edited}})
}

func set(t *testing.T, cluster *scopetest.Cluster, caller *scope.Caller, name, value string) {
	t.Helper()
	values, err := caller.Settings.With(cluster.State.Catalog, name, value)
	if err != nil {
		t.Fatal(err)
	}
	caller.Settings = values
}

// expectCode checks an error's code. The empty code is no error.
func expectCode(t *testing.T, what string, err error, want sqlerr.Code) {
	t.Helper()
	if want == "" && err != nil || want != "" && !sqlerr.Is(err, want) {
		t.Errorf("%s: got %v, want the code %q", what, err, want)
	}
}

func TestNamesFollowTheSearchPath(t *testing.T) {
	cluster := newCluster()
	for _, c := range []struct {
		user, path string
		name       parse.Name
		want       catalog.ID
		code       sqlerr.Code
	}{
		{user: "root", path: "public, private", name: parse.Name{Name: "orders"}, want: publicOrders},
		{user: "root", path: "missing, private, public", name: parse.Name{Name: "orders"}, want: privateOrders},
		{user: "root", path: "private", name: parse.Name{Name: "report"}, code: sqlerr.UndefinedTable},
		{user: "root", path: "private", name: parse.Name{Database: "dev", Schema: "public", Name: "report"}, want: report},
		{user: "root", path: "public", name: parse.Name{Database: "other", Schema: "public", Name: "report"}, code: sqlerr.FeatureNotSupported},
		{user: "root", path: "public", name: parse.Name{Name: "pg_class"}, want: 1259},
		// A schema that the user may not use is passed over on the path, and refused by name.
		{user: "ann", path: "private, public", name: parse.Name{Name: "orders"}, want: publicOrders},
		{user: "ann", path: "public", name: parse.Name{Schema: "private", Name: "orders"}, code: sqlerr.InsufficientPrivilege},
	} {
		caller := cluster.Caller(t, c.user)
		set(t, cluster, caller, settings.SearchPath, c.path)
		r, err := cluster.Scope(t, caller).Names.Find(c.name)
		expectCode(t, c.name.Name, err, c.code)
		if err == nil && r.ID != c.want {
			t.Errorf("%s finds %v on the path %s: got %d, want %d", c.user, c.name, c.path, r.ID, c.want)
		}
	}
}

func TestMessagesQualifyOnlyWhatThePathDoesNotFind(t *testing.T) {
	cluster := newCluster()
	names := cluster.Scope(t, cluster.Caller(t, "root")).Names
	got := names.ListDependants([]catalog.ID{publicOrders, privateOrders, report, private})
	if want := "Depending on it: table orders, table private.orders, view report, schema private."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestToNameARelationIsToReadIt(t *testing.T) {
	cluster := newCluster()
	grantToAnn(cluster, report, catalog.Select)
	sc := cluster.Scope(t, cluster.Caller(t, "ann"))
	for range 2 {
		_, err := sc.Binding().Catalog.Relation("", "report")
		expectCode(t, "the view", err, "")
	}
	if want := []catalog.Need{{Object: report, Privilege: catalog.Select}}; !slices.Equal(sc.Needs, want) {
		t.Errorf("the statement needs %v, want %v", sc.Needs, want)
	}
	_, err := sc.Binding().Catalog.Relation("", "orders")
	expectCode(t, "its table", err, sqlerr.InsufficientPrivilege)

	writing := sc.BindingToWrite(sc.Catalog.Relation(publicOrders)).Catalog
	_, err = writing.Relation("", "orders")
	expectCode(t, "the table being written", err, "")
	_, err = writing.Relation("", "orders")
	expectCode(t, "the same table again", err, sqlerr.InsufficientPrivilege)
}

// An open transaction keeps its snapshot, but GRANT, REVOKE and DROP USER reach it.
func TestRightsComeFromTheLaterCatalog(t *testing.T) {
	cluster := newCluster()
	caller, pinned := cluster.Caller(t, "ann"), cluster.Snapshot()
	grantToAnn(cluster, publicOrders, catalog.Insert)
	sc, err := scope.New(caller, pinned, cluster.State.Catalog)
	if err != nil {
		t.Fatal(err)
	}
	if sc.Catalog != pinned.Catalog() {
		t.Error("the objects do not come from the snapshot")
	}
	expectCode(t, "INSERT", sc.Check(publicOrders, catalog.Insert), "")
	expectCode(t, "DELETE", sc.Check(publicOrders, catalog.Delete), sqlerr.InsufficientPrivilege)

	cluster.Alter(&catalog.Change{Drop: []catalog.ID{ann}})
	_, err = scope.New(caller, pinned, cluster.State.Catalog)
	expectCode(t, "a scope of a dropped user", err, sqlerr.InvalidAuthorization)
}

func TestSetRoleChangesWhosePrivilegesApply(t *testing.T) {
	cluster := newCluster()
	caller := cluster.Caller(t, "root")
	before := caller.Settings
	set(t, cluster, caller, settings.Role, "ann")
	expectCode(t, "as ann", cluster.Scope(t, caller).RequireOwner(report), sqlerr.InsufficientPrivilege)
	if caller.Settings.Is(settings.IsSuperuser) || !before.Is(settings.IsSuperuser) {
		t.Error("is_superuser must be off as ann, and stay on in the settings from before")
	}
	set(t, cluster, caller, settings.Role, scope.NoRole)
	expectCode(t, "as root again", cluster.Scope(t, caller).RequireOwner(report), "")

	_, err := cluster.Caller(t, "ann").Settings.With(cluster.State.Catalog, settings.Role, "root")
	expectCode(t, "ann as root", err, sqlerr.InsufficientPrivilege)
}

func TestATransactionModeWinsOverItsDefault(t *testing.T) {
	cluster := newCluster()
	caller := cluster.Caller(t, "root")
	expectCode(t, "at first", caller.CheckWritable("INSERT"), "")
	set(t, cluster, caller, settings.DefaultReadOnly, "on")
	expectCode(t, "read-only by default", caller.CheckWritable("INSERT"), sqlerr.ReadOnlyTransaction)
	set(t, cluster, caller, settings.TransactionIsReadOnly, "off")
	expectCode(t, "in a read-write transaction", caller.CheckWritable("INSERT"), "")
}
