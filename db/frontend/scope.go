package frontend

import (
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/access"
	"github.com/freshet-db/freshet/db/catalog"
	snapshots "github.com/freshet-db/freshet/db/cluster/snapshot"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/frontend/system"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// snapshot is shared by a statement, its transaction and the portals that read it.
type snapshot struct {
	*snapshots.Snapshot
	users int
}

func (s *snapshot) retain() *snapshot {
	s.users++
	return s
}

func (s *snapshot) release() {
	s.users--
	if s.users == 0 {
		s.Release()
	}
}

// scope is the catalog as one statement sees it, and the snapshot that it came from.
type scope struct {
	*system.Context
	session  *Session
	snapshot *snapshot
	// needs lists the privileges that the statement has used.
	needs []catalog.Need
}

// inScope runs work on the transaction's snapshot or, before it has one, on a new one.
func (s *Session) inScope(work func(*scope) error) error {
	if n := len(s.txn.snapshots); n > 0 {
		from := s.txn.snapshots[n-1]
		if s.settings.who == (identity{login: catalog.RootID, session: catalog.RootID}) {
			return s.inScopeOf(from, from.Catalog(), work)
		}
		// A REVOKE reaches transactions that are already open.
		latest, err := s.latestCatalog(s.cancel)
		if err != nil {
			return err
		}
		return s.inScopeOf(from, latest, work)
	}
	return s.inLatestScope(work)
}

func (s *Session) inLatestScope(work func(*scope) error) error {
	latest, err := snapshots.Take(s.cancel, s.cluster)
	if err != nil {
		return err
	}
	return s.inScopeOf(&snapshot{Snapshot: latest}, latest.Catalog(), work)
}

// inScopeOf takes objects from a snapshot, and the right to use them from a catalog.
func (s *Session) inScopeOf(from *snapshot, rights *catalog.Catalog, work func(*scope) error) error {
	defer from.retain().release()
	if err := s.settings.who.check(rights); err != nil {
		return err
	}
	c := from.Catalog()
	database := c.Database(s.settings.database)
	if database == nil {
		return errNoDatabase(s.settings.get(settings.CurrentDatabase)).WithDetail("It was dropped after this session connected.")
	}
	return work(&scope{session: s, snapshot: from, Context: &system.Context{
		Catalog: c, Snapshot: from.Snapshot, Database: database, SearchPath: s.settings.searchPath, Session: (*sessionState)(s),
		Rights: access.Of(rights, s.settings.who.current()),
	}})
}

// pin adds the scope's snapshot to those of the transaction.
func (sc *scope) pin(dropped []catalog.ID) error {
	if err := sc.snapshot.Pin(sc.session.cancel); err != nil {
		return err
	}
	t := sc.session.txn
	t.snapshots = append(t.snapshots, sc.snapshot.retain())
	t.follow(sc.Catalog, dropped)
	return nil
}

func (sc *scope) binding() bind.Options {
	return bind.Options{Catalog: &guardedCatalog{scope: sc}, Database: sc.Database.Name, UniqueIndexes: sc.Catalog.UniqueIndexes}
}

// evaluation returns the context of a statement's expressions. A cursor's outlives the
// statement, so it asks the session for the token each time.
func (sc *scope) evaluation(params []types.Datum) *expr.Context {
	s := sc.session
	return &expr.Context{
		Zone: s.settings.zone, NowMicros: s.txn.startMicros, Params: params, Random: s.env.Random, Session: sc.Call,
		Sleep:       func(d time.Duration) error { return env.Pause(s.env, s.cancel, d) },
		Interrupted: func() error { return s.cancel.Err() },
	}
}

// sessionState is a Session as system relations and functions see it.
type sessionState Session

func (s *sessionState) Setting(c *catalog.Catalog, name string) (string, error) {
	return (*Session)(s).setting(c, name)
}

func (s *sessionState) Set(name, value string, local bool) error {
	return (*Session)(s).set(name, value, local)
}

func (s *sessionState) ProcessID() uint32      { return s.processID }
func (s *sessionState) ProductVersion() string { return s.options.Version }
func (s *sessionState) Started() time.Time     { return s.started }

func qualified(name parse.Name) string {
	return strings.TrimLeft(name.Database+"."+name.Schema+"."+name.Name, ".")
}

func (sc *scope) checkDatabase(name parse.Name) error {
	if name.Database != "" && name.Database != sc.Database.Name {
		return sqlerr.Unsupported("a reference to another database, as in %q,", qualified(name)).At(name.Location)
	}
	return nil
}

// find returns a relation, or an error with the code UndefinedTable.
func (sc *scope) find(name parse.Name) (*catalog.Relation, error) {
	if err := sc.checkDatabase(name); err != nil {
		return nil, err
	}
	r, err := sc.Relation(name.Schema, name.Name)
	if r == nil && err == nil {
		err = sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", qualified(name)).At(name.Location)
	}
	return r, err
}

var objects = [...]parse.Object{
	catalog.Table: parse.Table, catalog.Source: parse.Source, catalog.View: parse.View, catalog.Index: parse.Index,
	catalog.MaterializedView: parse.MaterializedView, catalog.Sink: parse.Sink, catalog.Subscription: parse.Subscription, catalog.System: "SYSTEM RELATION",
}

func noun(object parse.Object) string { return strings.ToLower(string(object)) }

func kindName(r *catalog.Relation) string { return noun(objects[r.Kind]) }

// findAs is find for a statement that says what kind of relation it means.
func (sc *scope) findAs(object parse.Object, name parse.Name) (*catalog.Relation, error) {
	r, err := sc.find(name)
	switch {
	case sqlerr.Is(err, sqlerr.UndefinedTable):
		return nil, sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", noun(object), qualified(name))
	case err != nil:
		return nil, err
	case r.Kind == catalog.System:
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system catalog", r.Name)
	case objects[r.Kind] != object:
		article := "a"
		if object == parse.Index {
			article = "an"
		}
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not %s %s", r.Name, article, noun(object)).
			WithHint("Name it as %s %s.", objects[r.Kind], parse.QuoteIdent(r.Name))
	}
	return r, nil
}

func errNoSchema(name string) error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}

// userSchema returns a schema that can be changed; with no name, the first on the search path.
func (sc *scope) userSchema(name string) (*catalog.Schema, error) {
	schema := sc.Schema(name)
	if name == "" {
		schema = sc.CurrentSchema()
		if schema == nil {
			return nil, sqlerr.New(sqlerr.InvalidSchemaName, "no schema has been selected to create in").
				WithHint("Qualify the name, or put a schema that exists on search_path.")
		}
	}
	switch {
	case schema == nil:
		return nil, errNoSchema(name)
	case schema.ID < catalog.FirstUserID:
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system schema", schema.Name)
	}
	return schema, nil
}

func (sc *scope) checkCreated(r *catalog.Relation) error {
	if sc.snapshot.Creating(r.ID) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s %q is still being created", kindName(r), r.Name).
			WithHint("Wait for its backfill to end, or drop it.")
	}
	return nil
}
