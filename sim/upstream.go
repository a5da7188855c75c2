package sim

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// senderTimeout is how long a slot stays with a stream that says nothing.
const senderTimeout = 4 * time.Second

var (
	upstreamTables  = []string{"north", "south"}
	upstreamColumns = []string{"id", "k", "v"}
)

// upstream models a PostgreSQL with logical replication. A table's OID is its index in upstreamTables.
type upstream struct {
	remote
	tables [2]bag
	// log has every transaction, and end is the position after it and anything else that was written.
	log       []loggedTransaction
	end       uint64
	grown     *env.Latch
	published [2]bool
	slots     map[string]*slot
}

type loggedTransaction struct {
	commit  uint64
	changes []postgres.Event
}

type slot struct {
	// confirmed is where a stream starts at the earliest.
	confirmed uint64
	holder    *upstreamStream
}

// write logs a transaction's changes to the tables that are published.
func (u *upstream) write(changes []postgres.Event) {
	changes = slices.DeleteFunc(changes, func(e postgres.Event) bool { return !u.published[e.Table] })
	if len(changes) > 0 {
		u.log = append(u.log, loggedTransaction{commit: u.end, changes: changes})
	}
	u.end++
	u.grown.Set(struct{}{})
	u.grown = new(env.Latch)
}

func textOf(r row) (values []postgres.Value) {
	for _, v := range []value{r.id, r.k, r.v} {
		values = append(values, postgres.Value{})
		if v != null {
			values[len(values)-1].Text = []byte(v.String())
		}
	}
	return values
}

// upstreamSession is as much of a postgres.Session as CDC uses while every row fits its table.
type upstreamSession struct {
	postgres.Session
	*line
	db *upstream
}

func (u *upstream) connect(e env.Env, cancel *env.Cancel, _ postgres.Connection) (postgres.Session, error) {
	l, err := u.dial(e, cancel)
	return &upstreamSession{line: l, db: u}, err
}

func (s *upstreamSession) Close()                  {}
func (s *upstreamSession) CheckReplication() error { return s.travel() }

func (s *upstreamSession) Describe(name postgres.TableName) (*postgres.Table, error) {
	table := &postgres.Table{TableName: name, OID: uint32(slices.Index(upstreamTables, name.Name)), Key: []string{"id"}, Identified: true}
	for _, column := range upstreamColumns {
		table.Columns = append(table.Columns, postgres.Column{Name: column, Type: types.Int64})
	}
	return table, s.travel()
}

func (s *upstreamSession) Publish(_ postgres.Publication, table *postgres.TableName) error {
	return s.call(func() error {
		if table != nil {
			s.db.published[slices.Index(upstreamTables, table.Name)] = true
		}
		return nil
	})
}

func (s *upstreamSession) Published(string) (oids []uint32, err error) {
	for oid, published := range s.db.published {
		if published {
			oids = append(oids, uint32(oid))
		}
	}
	return oids, s.travel()
}

func (s *upstreamSession) Slot(name string) (found *postgres.Slot, err error) {
	err = s.call(func() error {
		if slot := s.db.slots[name]; slot != nil {
			found = &postgres.Slot{Confirmed: slot.confirmed, Active: slot.active()}
		}
		return nil
	})
	return found, err
}

func (s *slot) active() bool {
	return s.holder != nil && s.holder.broken() == nil && s.holder.Now() < s.holder.heardAt+senderTimeout
}

var errSlotInUse = sqlerr.New(sqlerr.ObjectInUse, "the slot is in use, or is not there")

func (s *upstreamSession) CreateSlot(name string) error {
	return s.call(func() error {
		if s.db.slots[name] != nil {
			return errSlotInUse
		}
		s.db.write(nil)
		s.db.slots[name] = &slot{confirmed: s.db.end}
		return nil
	})
}

func (s *upstreamSession) DropSlot(name string) error {
	return s.call(func() error {
		if slot := s.db.slots[name]; slot == nil || slot.active() {
			return errSlotInUse
		}
		delete(s.db.slots, name)
		return nil
	})
}

func (s *upstreamSession) Snapshot(table *postgres.Table, _ []string, visit func([]postgres.Value) error) (position uint64, err error) {
	var rows bag
	err = s.call(func() error {
		s.db.write(nil)
		position, rows = s.db.end, slices.Clone(s.db.tables[table.OID])
		return nil
	})
	for _, r := range rows {
		if err == nil {
			s.env.Sleep(s.Between(0, 100*time.Millisecond))
			err = s.call(func() error { return visit(textOf(r)) })
		}
	}
	return position, err
}

func (s *upstreamSession) Stream(name, _ string, from uint64) (postgres.Stream, error) {
	stream := &upstreamStream{upstreamSession: s}
	return stream, s.call(func() error {
		stream.slot = s.db.slots[name]
		if stream.slot == nil || stream.slot.active() {
			return errSlotInUse
		}
		stream.slot.holder, stream.heardAt, stream.sent = stream, s.Now(), max(from, stream.slot.confirmed)
		return nil
	})
}

// upstreamStream implements postgres.Stream.
type upstreamStream struct {
	*upstreamSession
	slot    *slot
	heardAt time.Duration
	// sent is the position that the stream is complete through once the queued events are taken.
	sent   uint64
	queued []postgres.Event
}

func (s *upstreamStream) Close() { s.opened = -1 }

func (s *upstreamStream) check() error {
	if s.slot.holder != s {
		s.Close()
	}
	return s.broken()
}

func (s *upstreamStream) Confirm(position uint64) error {
	return s.call(func() error {
		err := s.check()
		if err == nil {
			s.heardAt, s.slot.confirmed = s.Now(), max(s.slot.confirmed, position)
		}
		return err
	})
}

func (s *upstreamStream) Next(timeout time.Duration) (*postgres.Event, error) {
	if len(s.queued) == 0 && s.sent >= s.db.end {
		env.WaitAny(s.env, timeout, s.db.grown)
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	if len(s.queued) == 0 && s.sent < s.db.end {
		s.queueNext()
	}
	if len(s.queued) == 0 || s.Chance(0.05) { // a transaction may come in pieces
		return nil, nil
	}
	event := &s.queued[0]
	s.queued = s.queued[1:]
	return event, nil
}

func (s *upstreamStream) queueNext() {
	i := slices.IndexFunc(s.db.log, func(t loggedTransaction) bool { return t.commit >= s.sent })
	if i < 0 {
		s.sent, s.queued = s.db.end, []postgres.Event{{Kind: postgres.Progress, Position: s.db.end}}
		return
	}
	t := s.db.log[i]
	s.sent = t.commit + 1
	s.queued = slices.Concat([]postgres.Event{{Kind: postgres.Begin, Position: t.commit}}, t.changes, []postgres.Event{{Kind: postgres.Commit, Position: s.sent}})
}
