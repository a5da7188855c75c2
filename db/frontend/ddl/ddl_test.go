package ddl_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/frontend/ddl"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/scope/scopetest"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// TestPlan runs the transcripts in testdata, with no server. Their commands are:
//
//	setup [user=NAME]                  statements that must succeed; prints nothing
//	plan [user=NAME] [backfilling]     one statement; prints its change, and applies that
//
// A new job's backfill ends at once, unless the command says backfilling.
func TestPlan(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		cluster := scopetest.New()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd != "setup" && d.Cmd != "plan" {
				d.Fatalf(t, "unknown command %q", d.Cmd)
			}
			user := catalog.RootUser
			d.MaybeScanArgs(t, "user", &user)
			statements, err := parse.Parse(d.Input)
			if err != nil {
				d.Fatalf(t, "%v", err)
			}
			var out transcript
			for _, parsed := range statements {
				change, err := plan(t, cluster, user, parsed)
				switch {
				case err != nil && d.Cmd == "setup":
					d.Fatalf(t, "%v", err)
				case err != nil:
					out.failure(sqlerr.From(err))
					continue
				}
				cluster.Alter(&change.Change, change.Jobs...)
				if !d.HasArg("backfilling") {
					cluster.FinishBackfills()
				}
				if d.Cmd == "plan" {
					out.change(change, cluster.State.Catalog)
				}
			}
			return out.String()
		})
	})
}

// plan plans a statement, and checks that this leaves the catalog as it was.
func plan(t *testing.T, cluster *scopetest.Cluster, user string, parsed parse.Statement) (*catalogtxn.Result, error) {
	st, ok := ddl.Recognize(parsed)
	switch n := parsed.(type) {
	case *parse.Tail:
		st = ddl.Tail(n)
	case *parse.CancelJobs:
		st = ddl.CancelJobs(n, new([]catalog.ID))
	default:
		if !ok {
			t.Fatalf("%s is not DDL", parsed.Text())
		}
	}
	before := codec.Encode(cluster.State.Catalog)
	change, err := ddl.Plan(cluster.Scope(t, cluster.Caller(t, user)), st, catalogtxn.Options{})
	if !slices.Equal(before, codec.Encode(cluster.State.Catalog)) {
		t.Errorf("planning %s changed the catalog", parsed.Text())
	}
	return change, err
}

type transcript struct{ strings.Builder }

func (out *transcript) line(format string, args ...any) {
	_, _ = fmt.Fprintf(out, format+"\n", args...) // it writes to memory
}

func (out *transcript) failure(err *sqlerr.Error) {
	out.line("error %s: %s", err.Code, err.Message)
	if err.Detail != "" {
		out.line("  %s", err.Detail)
	}
}

func (out *transcript) change(r *catalogtxn.Result, after *catalog.Catalog) {
	c := r.Change
	verb := func(id catalog.ID) string {
		if id < r.Before.NextID {
			return "edit"
		}
		return "create"
	}
	if r.Empty() {
		out.line("no change")
	}
	for _, database := range c.Databases {
		out.line("%s database %s", verb(database.ID), database.Name)
	}
	for _, schema := range c.Schemas {
		out.line("%s schema %s", verb(schema.ID), schema.Name)
	}
	for _, secret := range c.Secrets {
		out.line("%s secret %s", verb(secret.ID), secret.Name)
	}
	for _, f := range c.Functions {
		out.line("%s function %s", verb(f.ID), resolve.Signature(f.Name, f.ArgTypes))
	}
	for _, user := range c.Users {
		out.line("%s user %s", verb(user.ID), user.Name)
	}
	for _, relation := range c.Relations {
		out.line("%s %s %s", verb(relation.ID), resolve.KindName(relation), relation.Name)
		out.relation(relation, after)
	}
	for _, a := range c.Access {
		out.line("access to %s: owner %s", nameOf(after, a.Object), nameOf(after, a.Owner))
		for _, g := range a.Grants {
			out.line("  %s: %s", nameOf(after, g.Grantee), strings.Join(access.Names(g.Privileges), ", "))
		}
	}
	for _, id := range c.Drop {
		out.line("drop %s", nameOf(r.Before, id))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		out.line("setting %s = %s", name, c.Settings[name])
	}
	for _, job := range r.Jobs {
		out.line("start the job of %s", nameOf(after, job.ID))
	}
	for _, message := range slices.Concat(r.Notices, r.Warnings) {
		out.line("notice: %s", message.Message)
	}
}

func (out *transcript) relation(r *catalog.Relation, c *catalog.Catalog) {
	if r.Definition != "" {
		out.line("  %s", r.Definition)
	}
	for _, id := range r.DependsOn {
		out.line("  depends on %s", nameOf(c, id))
	}
	if r.Job.Paused {
		out.line("  paused")
	}
	if limit := r.Job.BackfillRate; limit != nil {
		out.line("  backfills %d rows a second", *limit)
	}
}

func nameOf(c *catalog.Catalog, id catalog.ID) string {
	switch {
	case id == catalog.Public:
		return "PUBLIC"
	case c.Relation(id) != nil:
		return c.Relation(id).Name
	case c.User(id) != nil:
		return c.User(id).Name
	case c.Schema(id) != nil:
		return c.Schema(id).Name
	case c.Database(id) != nil:
		return c.Database(id).Name
	case c.Function(id) != nil:
		return c.Function(id).Name
	}
	return c.Secret(id).Name
}
