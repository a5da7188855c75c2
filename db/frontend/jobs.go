package frontend

import (
	"errors"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	// The time between progress notices doubles from the first to the longest.
	firstNotice, longestNotice = 2 * time.Second, 30 * time.Second
	// waitLimit bounds a WAIT that names no job.
	waitLimit = 2 * time.Hour
)

var (
	errNoticeDue = errors.New("a progress notice is due")
	errWaitLimit = sqlerr.New(sqlerr.QueryCanceled, "WAIT gave up after two hours").WithHint("The jobs go on. SHOW JOBS tells how far they are.")

	jobIDColumns = []types.Field{{Name: "Id", Type: types.Int64}}
	jobColumns   = append(slices.Clone(jobIDColumns), textColumns("Statement", "Create Type", "Progress")...)
)

// awaitCreation waits until a job is finished, and tells the client how far it is now and then.
func (s *Session) awaitCreation(r *catalog.Relation) error {
	for interval := firstNotice; ; interval = min(2*interval, longestNotice) {
		round, stop := withTimeout(s.env, s.cancel, interval, errNoticeDue)
		err := s.cluster.AwaitCreated(round, r)
		stop()
		if !errors.Is(err, errNoticeDue) {
			return err
		}
		if err := s.inLatestScope(func(sc *scope) error { return sc.reportProgress(r) }); err != nil {
			return err
		}
	}
}

func (sc *scope) reportProgress(r *catalog.Relation) error {
	creations, err := sc.Creations()
	for _, creation := range creations {
		if creation.ID == r.ID {
			sc.session.notice("creating %s %q: %s", kindName(r), r.Name, creation.Report())
		}
	}
	return err
}

func (s *Session) showJobs(n *parse.ShowJobs) (*result, error) {
	rows := types.NewChunk([]types.Type{types.Int64, types.Text, types.Text, types.Text}, 0)
	err := s.inLatestScope(func(sc *scope) error {
		creations, err := sc.Creations()
		for _, c := range creations {
			matching := [][]string{{c.Definition}}
			if n.Like != nil && err == nil {
				matching, err = sc.like(matching, *n.Like)
			}
			if len(matching) > 0 {
				rows.AppendRow(types.Insert, []types.Datum{
					types.IntDatum(int64(c.ID)), types.TextDatum(c.Definition), types.TextDatum(c.Type()), types.TextDatum(c.Progress()),
				})
			}
		}
		return err
	})
	return &result{tag: "SHOW", columns: jobColumns, rows: &chunkList{[]*types.Chunk{rows}}}, err
}

// cancelJobs drops the named jobs that are unfinished, and passes over any other id.
func (s *Session) cancelJobs(n *parse.CancelJobs) (*result, error) {
	const command = "CANCEL JOBS"
	var rows *types.Chunk
	err := s.define(command, func(d *draft) error {
		rows = types.NewChunk([]types.Type{types.Int64}, 0)
		current := d.snapshot.State()
		var doomed []catalog.ID
		for _, job := range current.Jobs {
			if !slices.Contains(n.IDs, int(job.ID)) || !current.Unfinished(job) {
				continue
			}
			rows.AppendRow(types.Insert, []types.Datum{types.IntDatum(int64(job.ID))})
			if replacement := d.Catalog.Relation(job.ID).Replacement; replacement != nil {
				doomed = append(doomed, replacement.Successor)
			} else {
				doomed = append(doomed, job.ID)
			}
		}
		d.change.Drop = d.withDependants(slices.Compact(doomed))
		return nil
	})
	return &result{tag: command, columns: jobIDColumns, rows: &chunkList{[]*types.Chunk{rows}}}, err
}

// wait blocks until the named job, or every background job that there is now, is finished or gone.
func (s *Session) wait(n *parse.Wait) error {
	var awaited []*catalog.Relation
	err := s.inLatestScope(func(sc *scope) (err error) {
		awaited, err = sc.awaitedJobs(n)
		return err
	})
	if n.Object == "" {
		statement := s.cancel
		var stop func()
		s.cancel, stop = withTimeout(s.env, statement, waitLimit, errWaitLimit)
		defer func() {
			stop()
			s.cancel = statement
		}()
	}
	for _, r := range awaited {
		err = s.awaitCreation(r)
		if n.Object == "" && s.cancel.Err() == nil && s.cluster.Catalog().Relation(r.ID) == nil {
			err = nil
		}
		if err != nil {
			break
		}
	}
	return err
}

func (sc *scope) awaitedJobs(n *parse.Wait) (awaited []*catalog.Relation, err error) {
	wanted := func(r *catalog.Relation) bool { return r.Job.Background }
	if n.Object != "" {
		named, err := sc.findAs(n.Object, n.Name)
		if err != nil {
			return nil, err
		}
		wanted = func(r *catalog.Relation) bool {
			return r == named || r.Replacement != nil && r.Replacement.View == named.ID
		}
	}
	current := sc.snapshot.State()
	for _, job := range current.Jobs {
		if r := sc.Catalog.Relation(job.ID); current.Unfinished(job) && wanted(r) && !r.IsDifference() {
			awaited = append(awaited, r)
		}
	}
	return awaited, nil
}
