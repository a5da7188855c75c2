package frontend

import (
	"errors"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/ddl"
	"github.com/freshet-db/freshet/db/frontend/resolve"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	// The time between progress notices doubles from the first to the longest.
	firstNotice, longestNotice = 2 * time.Second, 30 * time.Second
	// waitLimit bounds a WAIT that names no job.
	waitLimit = 2 * time.Hour
	// replayPoll is how often a replay of rejected rows is looked at.
	replayPoll = 100 * time.Millisecond
)

var (
	errNoticeDue = errors.New("a progress notice is due")
	errWaitLimit = sqlerr.New(sqlerr.QueryCanceled, "WAIT gave up after two hours").
			WithHint("The jobs go on. SHOW JOBS tells how far they are.")
)

// awaitCreation waits until a job is finished, and tells the client how far it is now and then.
func awaitCreation(caller *scope.Caller, r *catalog.Relation) error {
	for interval := firstNotice; ; interval = min(2*interval, longestNotice) {
		round, stop := scope.WithTimeout(caller.Env, caller.Cancel, interval, errNoticeDue)
		err := caller.Cluster.AwaitCreated(round, r)
		stop()
		if !errors.Is(err, errNoticeDue) {
			return err
		}
		if err := caller.InLatestScope(func(sc *scope.Scope) error { return reportProgress(sc, r) }); err != nil {
			return err
		}
	}
}

func reportProgress(sc *scope.Scope, r *catalog.Relation) error {
	creations, err := sc.System.Creations()
	for _, creation := range creations {
		if creation.ID == r.ID {
			sc.Caller.Notice("creating %s %q: %s", resolve.KindName(r), r.Name, creation.Report())
		}
	}
	return err
}

// waitForJobs runs WAIT. It blocks until the named job, or every background job that there is now, is
// finished or gone.
func waitForJobs(caller *scope.Caller, n *parse.Wait) error {
	var awaited []*catalog.Relation
	err := caller.InLatestScope(func(sc *scope.Scope) (err error) {
		awaited, err = awaitedJobs(sc, n)
		return err
	})
	if n.Object == "" {
		restore := caller.Limit(caller.Cancel, waitLimit, errWaitLimit)
		defer restore()
	}
	for _, r := range awaited {
		err = awaitCreation(caller, r)
		// A job that is dropped meanwhile fails only a WAIT that names it.
		if n.Object == "" && caller.Cancel.Err() == nil && caller.Cluster.Catalog().Relation(r.ID) == nil {
			err = nil
		}
		if err != nil {
			break
		}
	}
	return err
}

func awaitedJobs(sc *scope.Scope, n *parse.Wait) (awaited []*catalog.Relation, err error) {
	wanted := func(r *catalog.Relation) bool { return r.Job.Background }
	if n.Object != "" {
		named, err := sc.Names.FindAs(n.Object, n.Name)
		if err != nil {
			return nil, err
		}
		wanted = func(r *catalog.Relation) bool {
			return r == named || r.Replacement != nil && r.Replacement.View == named.ID
		}
	}
	current := sc.Snapshot.State()
	for _, job := range current.Jobs() {
		if r := sc.Catalog.Relation(job.ID); r != nil && current.Unfinished(job) && wanted(r) && !r.IsDifference() {
			awaited = append(awaited, r)
		}
	}
	return awaited, nil
}

// awaitConnector waits until a new sink has delivered, or a new CDC table has loaded, the rows that there
// were to begin with. A sink that is stuck is kept, with a warning, since it may have delivered some of them.
func awaitConnector(caller *scope.Caller, r *catalog.Relation) error {
	failure, err := caller.Cluster.AwaitReady(caller.Cancel, r)
	switch {
	case err != nil:
		return err
	case failure == nil:
		warnOfMisfits(caller, r)
		return nil
	case r.Kind != catalog.Sink || connector.IsStrayRows(failure):
		return failure
	}
	caller.Warn(sqlerr.New(sqlerr.Warning, "sink %q has been created, but is not delivering: %s", r.Name, failure.Message).
		WithHint("It tries again by itself. freshet.transfers shows how it is doing."))
	return nil
}

// warnOfMisfits tells the client if a mirror that has just taken a snapshot has rejected rows of it.
func warnOfMisfits(caller *scope.Caller, r *catalog.Relation) {
	if progress := caller.Cluster.Current().ProgressOf(r.ID); progress != nil && progress.Misfits != nil {
		caller.Warn(sqlerr.New(sqlerr.Warning, "%s", progress.Misfits.Describe()).WithHint("freshet.rejected_rows has them."))
	}
}

// awaitReplay waits until a job has taken the rejected rows that it was given again.
func awaitReplay(caller *scope.Caller, job *catalog.Relation) error {
	for pending := true; pending; {
		if err := env.Pause(caller.Env, caller.Cancel, replayPoll); err != nil {
			return err
		}
		err := caller.InLatestScope(func(sc *scope.Scope) (err error) {
			pending, err = ddl.ReplayPending(sc, job)
			if err != nil || !pending {
				return err
			}
			if failure := sc.Snapshot.State().Job(job.ID).Failure; failure != nil {
				return failure.WithHint("The rows will be replayed once the job runs again.")
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
