package frontend

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// cleanupTimeout bounds the dropping of a half-built object, which no client waits for.
const cleanupTimeout = 5 * time.Second

// draft is a catalog change in the making. Drafting has no other effect, so it can be done again
// when the catalog has moved on.
type draft struct {
	*scope
	change catalog.Change
	jobs   []client.Job
	ids    catalog.ID
	// created is the new relation, if there is one.
	created *catalog.Relation
	// finish, if set, runs once its backfill has ended.
	finish            func() error
	notices, warnings []*sqlerr.Error
}

func (d *draft) newID() catalog.ID {
	d.ids++
	return d.Catalog.NextID + d.ids - 1
}

func (d *draft) notice(format string, args ...any) {
	d.notices = append(d.notices, sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

// skip turns an error with one of the codes into a notice, under IF EXISTS or IF NOT EXISTS.
func (d *draft) skip(allowed bool, err error, codes ...sqlerr.Code) error {
	if err != nil && allowed && slices.Contains(codes, sqlerr.From(err).Code) {
		d.notices = append(d.notices, &sqlerr.Error{Code: sqlerr.From(err).Code, Message: fmt.Sprintf("%v, skipping", err)})
		return nil
	}
	return err
}

// edit returns a copy of a relation that the change puts in its place.
func (d *draft) edit(r *catalog.Relation) *catalog.Relation {
	edited := *r
	edited.Columns = slices.Clone(r.Columns)
	d.change.Relations = append(d.change.Relations, &edited)
	return &edited
}

func (d *draft) startJob(r *catalog.Relation, job *plan.Job) {
	d.jobs = append(d.jobs, client.Job{ID: r.ID, Plan: job})
}

func (d *draft) empty() bool {
	c := d.change
	return c.Settings == nil && len(c.Databases)+len(c.Schemas)+len(c.Relations)+len(c.Functions)+len(c.Secrets)+len(c.Users)+len(c.Access)+len(c.Drop) == 0
}

// send drafts a change on the latest catalog and makes it durable.
func (s *Session) send(write func(*draft) error) (d *draft, err error) {
	if err := s.ddl.Lock(s.env, s.cancel); err != nil {
		return nil, err
	}
	defer s.ddl.Unlock()
	for attempt := 0; ; attempt++ {
		err = s.inLatestScope(func(sc *scope) error {
			d = &draft{scope: sc, change: catalog.Change{Base: sc.Catalog.Version}}
			if err := write(d); err != nil || d.empty() {
				return err
			}
			if err := d.authorize(); err != nil {
				return err
			}
			return s.cluster.Alter(s.cancel, &d.change, d.jobs)
		})
		if !errors.Is(err, client.ErrCatalogChanged) {
			return d, err
		}
		if err := s.backOff(attempt + 1); err != nil {
			return nil, err
		}
	}
}

// define runs DDL: it commits the change, and waits until a new relation is complete.
// One that cannot be completed is dropped.
func (s *Session) define(command string, write func(*draft) error) error {
	if err := s.checkWritable(command); err != nil {
		return err
	}
	if err := s.commitEarlier(); err != nil {
		return err
	}
	d, err := s.send(write)
	if err != nil {
		return err
	}
	if d.created != nil && !d.created.Job.Background {
		if err := s.complete(d); err != nil {
			s.abandon(d.created)
			return err
		}
	}
	for _, notice := range d.notices {
		s.notify("NOTICE", "notice", notice)
	}
	for _, warning := range d.warnings {
		s.warn(warning)
	}
	if !s.txn.explicit || d.empty() {
		return nil
	}
	s.notice("%s has committed, and ROLLBACK will not undo it", command)
	if len(s.txn.snapshots) == 0 {
		s.txn.follow(d.Catalog.Apply(&d.change), d.change.Drop)
		return nil
	}
	return s.inLatestScope(func(sc *scope) error { return sc.pin(d.change.Drop) })
}

func (s *Session) complete(d *draft) (err error) {
	if len(d.jobs) > 0 {
		if err = s.awaitCreation(d.created); err == nil && d.finish != nil {
			err = d.finish()
		}
	}
	if err == nil && d.created.HasTransfer() {
		err = s.awaitTransfer(d.created)
	}
	return err
}

// abandon drops a half-built relation. It has its own token, as the statement's may have fired.
func (s *Session) abandon(r *catalog.Relation) {
	statement := s.cancel
	var stop func()
	s.cancel, stop = withTimeout(s.env, new(env.Cancel), cleanupTimeout, errTimeout)
	defer func() {
		stop()
		s.cancel = statement
	}()
	_, err := s.send(func(d *draft) error {
		if d.Catalog.Relation(r.ID) != nil {
			d.change.Drop = d.withDependants([]catalog.ID{r.ID})
		}
		return nil
	})
	if err != nil && !sqlerr.Is(err, sqlerr.InvalidCatalogName) {
		s.env.Log().Warn("cannot drop a half-built relation", "name", r.Name, "error", err)
	}
}
