package frontend

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/bind"
	"github.com/freshet-db/freshet/db/sql/logical"
	"github.com/freshet-db/freshet/db/sql/optimize"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// probeTimeout bounds a look at an outside system.
const probeTimeout = 10 * time.Second

var errProbeTimeout = sqlerr.New(sqlerr.ConnectionFailure, "the outside system did not answer within %v", probeTimeout).
	WithHint("Something there may be holding a lock.")

func (d *draft) createSink(n *parse.CreateSink) error {
	schema, err := d.home(n.Name, n.IfNotExists)
	if schema == nil {
		return err
	}
	sink := &catalog.Relation{Kind: catalog.Sink, Name: n.Name.Name, Definition: n.Text()}
	var into *catalog.Relation
	if n.Into != nil {
		into, err = d.findAs(parse.Table, *n.Into)
		if err != nil {
			return err
		}
		if len(d.Catalog.UniqueIndexes(into.ID)) > 0 {
			return sqlerr.Unsupported("a sink into a table that has a unique index")
		}
	}
	planned, err := d.planSink(sink, n, into, nil)
	if err != nil {
		return err
	}
	revealed, err := d.declareTarget(sink, n, into)
	if err != nil {
		return err
	}
	if err := d.requireWrite(sink.Delivery); err != nil {
		return err
	}
	planned, err = d.planOneRowPerKey(sink, n, into, planned)
	if err != nil {
		return err
	}
	if err := d.createWithJob(sink, schema, planned.Job); err != nil || sink.Delivery == nil || into != nil {
		return err
	}
	if explaining := d.change.Base == 0; explaining {
		return nil // opening the target may create things there
	}
	return d.probe(revealed, func(cancel *env.Cancel) error {
		target, err := d.session.options.Outside.OpenSink(d.session.env, cancel, sink, revealed)
		if err == nil {
			target.Close()
		}
		return err
	})
}

// requireWrite checks the privileges that a sink into a table goes on needing.
func (d *draft) requireWrite(delivery *catalog.Delivery) error {
	if delivery == nil || delivery.Table == 0 {
		return nil
	}
	err := d.require(delivery.Table, catalog.Insert)
	if d.Catalog.Relation(delivery.Table).Conflict.Overwrites() {
		err = cmp.Or(err, d.require(delivery.Table, catalog.Update))
	}
	if delivery.Key != nil && !delivery.IgnoreDeletes {
		err = cmp.Or(err, d.require(delivery.Table, catalog.Delete))
	}
	return err
}

// probe looks at the outside system of a connector whose secrets are revealed.
func (d *draft) probe(revealed *catalog.Connector, look func(*env.Cancel) error) error {
	return d.reachOutside(func(_ registry.Outside, e env.Env, statement *env.Cancel) error {
		cancel, stop := withTimeout(e, statement, probeTimeout, errProbeTimeout)
		defer stop()
		return registry.Conceal(revealed, look(cancel))
	})
}

func (d *draft) planSink(sink *catalog.Relation, n *parse.CreateSink, into *catalog.Relation, key []int) (*optimize.View, error) {
	q, positions, err := bind.Sink(d.binding(), n, into, key)
	if err != nil {
		return nil, err
	}
	if key == nil {
		sink.Columns, sink.DependsOn = bind.Columns(q), slices.Clone(q.DependsOn)
		sink.Query, err = logical.Encode(q)
		if err != nil {
			return nil, err
		}
		if into != nil {
			sink.Delivery = deliveryInto(into, positions)
		}
	}
	q.EmitOnWindowClose = n.EmitOnWindowClose
	planned, err := optimize.Sink(q, streamStatistics{d.scope}, d.zone())
	if err == nil {
		sink.AppendOnly = planned.AppendOnly
	}
	return planned, err
}

// deliveryInto has a key if the sink can delete the table's rows.
func deliveryInto(table *catalog.Relation, positions []int) *catalog.Delivery {
	delivery := &catalog.Delivery{Table: table.ID, Columns: positions}
	for _, key := range table.Layout.Key {
		delivery.Key = append(delivery.Key, slices.Index(positions, key.Column))
	}
	if table.AppendOnly || slices.Contains(delivery.Key, -1) {
		delivery.Key = nil
	}
	return delivery
}

// declareTarget gives a sink its connector, which it returns with the secrets revealed, and its delivery.
func (d *draft) declareTarget(sink *catalog.Relation, n *parse.CreateSink, into *catalog.Relation) (*catalog.Connector, error) {
	with := parse.Options{}
	maps.Copy(with, n.With)
	if value, given := with[onErrorOption]; given {
		delete(with, onErrorOption)
		if err := setOptions(sink, parse.Options{onErrorOption: value}); err != nil {
			return nil, err
		}
	}
	if into != nil {
		if name, given := with[connectorOption]; given && !strings.EqualFold(name, catalog.TableConnector) {
			return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "a sink INTO a table takes no connector")
		}
		if d.leadsTo(sink.DependsOn, into.ID) {
			return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "the sink would make a cycle: the rows of %q would flow back into it", into.Name)
		}
		with[connectorOption], sink.DependsOn = catalog.TableConnector, append(sink.DependsOn, into.ID)
	}
	if err := d.declareConnector(sink, with, n.Format); err != nil {
		return nil, err
	}
	sink.Connector.KeyEncode = strings.ToLower(n.KeyEncode)
	revealed, err := d.session.options.Outside.Reveal(d.Catalog, sink.Connector)
	if err != nil {
		return nil, err
	}
	if err := registry.DeclareDelivery(sink, revealed); err != nil {
		return nil, registry.Conceal(revealed, err)
	}
	if sink.Delivery != nil && sink.Delivery.SkipSnapshot && n.From == nil {
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "snapshot = 'false' needs a sink FROM a relation")
	}
	return revealed, nil
}

// planOneRowPerKey has the job choose among rows that may share the target's key. Otherwise, deleting
// one of them would delete the key, though another remains.
func (d *draft) planOneRowPerKey(sink *catalog.Relation, n *parse.CreateSink, into *catalog.Relation, planned *optimize.View) (*optimize.View, error) {
	delivery := sink.Delivery
	if delivery == nil || delivery.Key == nil || delivery.IgnoreDeletes || sink.AppendOnly {
		return planned, nil
	}
	q, _, err := bind.Sink(d.binding(), n, into, nil)
	if err != nil {
		return nil, err
	}
	if unique, err := optimize.UniqueBy(q, streamStatistics{d.scope}, d.zone(), delivery.Key); unique || err != nil {
		return planned, err
	}
	return d.planSink(sink, n, into, delivery.Key)
}

// awaitTransfer waits until a new relation's courier has carried what there was to begin with.
// A sink that is stuck stays, for it may have delivered part of that.
func (s *Session) awaitTransfer(r *catalog.Relation) error {
	failure, err := s.cluster.AwaitReady(s.cancel, r)
	switch {
	case failure == nil:
		return err
	case r.Kind != catalog.Sink:
		return failure
	}
	s.warn(sqlerr.New(sqlerr.Warning, "sink %q has been created, but is not delivering: %s", r.Name, failure.Message).
		WithHint("It tries again by itself. freshet.transfers shows how it is doing."))
	return nil
}
