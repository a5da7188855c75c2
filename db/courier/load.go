package courier

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// load copies a snapshot of the upstream table into a new mirror, which nobody can read yet.
// The source's slot is older than the snapshot, and confirms nothing meanwhile, so it has all that
// follows. A snapshot does not outlive its connection: each attempt starts from an empty table.
func (c *courier) load() error {
	if c.transfer.Position > 0 {
		return nil
	}
	if err := c.awaitSlot(); err != nil {
		return err
	}
	source, session, err := c.connect()
	if err != nil {
		return err
	}
	defer session.Close()
	m := c.newMirror(c.relation, c.transfer, session)
	defer m.forgetStored()
	table, err := session.Describe(m.upstreamName())
	switch {
	case err != nil:
		return err
	case table.OID != c.relation.Mirror.OID:
		return sqlerr.New(sqlerr.UndefinedTable, "upstream table %q has been replaced", table.TableName).WithHint("Create %q again.", c.relation.Name)
	}
	if err := session.Publish(source.Publication, &table.TableName); err != nil {
		return err
	}
	if err := m.clear(); err != nil {
		return err
	}
	columns, limit := slices.Clone(m.names), c.limit()
	if c.relation.Mirror.SkipSnapshot {
		columns = nil
	}
	position, err := session.Snapshot(table, columns, func(row []postgres.Value) error {
		if err := m.change(nil, row, types.Null, 0); err != nil || m.bytes < limit {
			return err
		}
		return m.commitLoaded()
	})
	if err != nil {
		return err
	}
	if c.env.Fault("courier.fail_after_snapshot") {
		return cmp.Or[error](m.commitLoaded(), errOutdated)
	}
	m.transfer.Position, m.transfer.Failure = position, nil
	return m.commitLoaded()
}

func (c *courier) awaitSlot() error {
	for {
		hold := c.follower.Hold()
		hold.Release()
		if err := c.check(hold.State); err != nil || hold.Transfer(c.source.ID).Ready {
			return err
		}
		if err := env.Await(c.env, c.stop, hold.Changed); err != nil {
			return err
		}
	}
}

// clear fences any other loader, and deletes what earlier ones wrote.
func (m *mirror) clear() error {
	if err := m.commitLoaded(); err != nil {
		return err
	}
	limit := m.courier.limit()
	err := m.eachStoredKey(func(row []types.Datum) error {
		m.courier.env.Probe("courier.snapshot_restarted")
		m.add(types.Delete, row)
		if m.bytes < limit {
			return nil
		}
		return m.commitLoaded()
	})
	m.forgetStored()
	m.transfer.Rows = 0
	return err
}

func (m *mirror) commitLoaded() error {
	var carried client.Carried
	err := m.take(&carried)
	if err == nil {
		err = m.courier.advance(carried, m.transfer)
	}
	m.transfer = m.courier.transfer
	return err
}
