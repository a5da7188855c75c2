package ddl

import (
	"maps"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/ddl/catalogtxn"
	"github.com/freshet-db/freshet/db/frontend/ddl/sqltext"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/frontend/syntax"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const subscriptionRetention = "retention"

// subscribe gives a subscription its relation and retention, and the definition that says so.
func subscribe(sc *scope.Scope, r *catalog.Relation, of catalog.ID, text string) error {
	retention, err := syntax.Duration(subscriptionRetention, text, time.Second)
	r.Feed = &catalog.Feed{Of: of, RetentionMicros: retention.Microseconds()}
	r.Definition = "CREATE SUBSCRIPTION " + parse.QuoteIdent(r.Name) + " FROM " + sc.Names.RelationName(sc.Catalog.Relation(of)) +
		" WITH" + sqltext.OptionList(map[string]string{subscriptionRetention: text}, nil)
	return err
}

// keepsChanges reports whether a relation has a job whose changes can be followed.
func keepsChanges(r *catalog.Relation) bool {
	return r.Kind == catalog.Table || r.Kind == catalog.MaterializedView
}

func createSubscription(tx *catalogtxn.Txn, n *parse.CreateSubscription) error {
	sc := tx.Scope
	schema, err := schemaForNew(tx, n.Name, n.IfNotExists)
	if schema == nil {
		return err
	}
	from, err := sc.Names.Find(n.From)
	if err != nil {
		return err
	}
	if !keepsChanges(from) {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot subscribe to %s %q", resolve.KindName(from), from.Name).
			WithHint("Subscribe to a table or a materialized view.")
	}
	for _, name := range slices.Sorted(maps.Keys(n.With)) {
		if name != subscriptionRetention {
			return sqlerr.Unsupported("the subscription option %q", name).
				WithHint("A subscription takes %s.", subscriptionRetention)
		}
	}
	retention, given := n.With[subscriptionRetention]
	if !given {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a subscription needs a retention").
			WithHint("Add WITH (retention = '1 day').")
	}
	r := &catalog.Relation{Kind: catalog.Subscription, Name: n.Name.Name, DependsOn: []catalog.ID{from.ID}}
	if err := subscribe(sc, r, from.ID, retention); err != nil {
		return err
	}
	return tx.Create(r, schema.ID)
}

const (
	// tailRetention is how far the reader of a TAIL may fall behind.
	tailRetention = time.Hour
	tailName      = "TAIL"
)

// createTail adds the transient relation that a TAIL follows. That is a subscription if it names a stored
// relation, and otherwise a materialized view of its query.
func createTail(tx *catalogtxn.Txn, n *parse.Tail) error {
	sc := tx.Scope
	q, err := bind.View(sc.Binding(), n.Query, nil)
	if err != nil {
		return err
	}
	var named *catalog.Relation
	if n.Name != nil {
		named, err = sc.Names.Find(*n.Name)
		if err != nil {
			return err
		}
	}
	// Nothing lists the relation, so any schema will do. One that it reads from cannot be dropped before it.
	schema := sc.Names.CurrentSchema()
	for _, id := range q.DependsOn {
		if r := sc.Catalog.Relation(id); r != nil {
			schema = sc.Catalog.Schema(r.Schema)
		}
	}
	if schema == nil || sc.Catalog.Schema(schema.ID) == nil {
		_, err := sc.Names.UserSchema("")
		return err
	}
	feed := &catalog.Feed{RetentionMicros: tailRetention.Microseconds(), Transient: true}
	if named != nil && keepsChanges(named) {
		feed.Of = named.ID
		return tx.Create(&catalog.Relation{
			Kind:      catalog.Subscription,
			Name:      tailName,
			DependsOn: []catalog.ID{named.ID},
			Feed:      feed,
		}, schema.ID)
	}
	if err := addMaterializedView(tx, &parse.CreateMaterializedView{
		Name:  parse.Name{Name: tailName},
		Query: n.Query,
	}, schema); err != nil {
		return err
	}
	view := tx.Created()
	feed.Of = view.ID
	view.Feed = feed
	view.Definition = n.Text()
	view.Job.Background = false
	return nil
}

// Tail returns the statement that creates the transient relation of a TAIL.
func Tail(n *parse.Tail) Statement { return statement(tailName, createTail, n) }
