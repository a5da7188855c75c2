package frontend

import (
	"errors"
	"runtime/debug"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/advisory"
	"github.com/freshet-db/freshet/db/frontend/dml"
	"github.com/freshet-db/freshet/db/frontend/feed"
	"github.com/freshet-db/freshet/db/frontend/query"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// Session is one connection's state. Its parts all work on the same caller.
type Session struct {
	caller *scope.Caller
	client Client

	holdings     holdings
	statements   *statements
	portals      *portals
	variables    *variables
	transactions *transactions
	writer       *dml.Writer
	definer      *definer
	copier       *copier
	activity     *activity
}

// Connect opens a session.
func (f *Frontend) Connect(cancel *env.Cancel, startup Startup, c Client) (*Session, error) {
	latest, err := scope.LatestCatalog(f.cluster, cancel)
	if err != nil {
		return nil, err
	}
	user, err := f.authenticator.authenticate(latest, startup)
	if err != nil {
		return nil, err
	}
	initial, err := startupSettings(latest, user, startup)
	if err != nil {
		return nil, err
	}
	s := f.newSession(c, initial, startup.ProcessID)
	if initial.Who.Login == catalog.RootID { // who must be able to get in and end the others
		s.holdings.change(sessionBytes)
	} else if err := s.holdings.add(sessionBytes, "another connection"); err != nil {
		return nil, err
	}
	s.activity.enrol(startup.Interrupt)
	s.ShowIdle()
	return s, nil
}

func (f *Frontend) newSession(c Client, initial *scope.Settings, processID uint32) *Session {
	caller := &scope.Caller{
		Env:      f.env,
		Cluster:  f.cluster,
		Options:  &f.options,
		Memory:   f.memory,
		Recent:   &f.recent,
		Client:   c,
		Locks:    f.cluster.NewLocks(processID),
		Settings: initial,
	}
	caller.Advisory = advisory.New(caller, caller.Locks)
	s := &Session{caller: caller, client: c}
	s.holdings = holdings{pool: f.memory.Queries, held: f.memory.Queries.Open()}
	s.portals = &portals{now: caller.Env.Now, holdings: &s.holdings}
	s.statements = &statements{caller: caller, portals: s.portals, holdings: &s.holdings, byName: map[string]*query.Statement{}}
	s.variables = &variables{caller: caller, initial: initial}
	s.writer = dml.NewWriter(caller)
	s.transactions = &transactions{caller: caller, portals: s.portals, variables: s.variables, writer: s.writer}
	s.definer = &definer{caller: caller, transactions: s.transactions, lock: &f.ddlLock}
	s.transactions.definer = s.definer
	s.copier = &copier{caller: caller, client: c, writer: s.writer}
	s.activity = &activity{caller: caller, roster: &f.roster, processID: processID}
	caller.System = &systemSession{caller: caller, variables: s.variables, activity: s.activity, portals: s.portals, started: f.started}
	return s
}

// Close rolls back the transaction and frees what the session holds.
func (s *Session) Close() {
	defer s.holdings.held.Close()
	defer s.activity.withdraw()
	defer s.caller.Advisory.UnlockAll()
	s.transactions.rollback()
	s.portals.closeWhere(func(*Portal) bool { return true })
	if release := s.definer.releaseTemporaries; release != nil {
		release()
	}
}

// Status is a session's place in a transaction, as the protocol's letter.
type Status byte

// The states.
const (
	Idle          Status = 'I'
	InTransaction Status = 'T'
	Failed        Status = 'E'
)

// Status returns whether a transaction block is open.
func (s *Session) Status() Status {
	switch {
	case s.caller.Txn == nil || !s.caller.Txn.Explicit:
		return Idle
	case s.caller.Txn.Failed:
		return Failed
	}
	return InTransaction
}

// IdleLimit returns how long the client may now stay silent, or env.Forever.
func (s *Session) IdleLimit() time.Duration {
	if s.Status() == Idle || s.caller.Settings.IdleLimit == 0 {
		return env.Forever
	}
	return s.caller.Settings.IdleLimit
}

// Sync commits the implicit transaction, if one is open.
func (s *Session) Sync(cancel *env.Cancel) error {
	if s.caller.Txn == nil || s.caller.Txn.Explicit {
		return nil
	}
	return s.guard(cancel, s.transactions.commit)
}

// Fail records an error: a transaction block fails, and an implicit transaction rolls back. Feeds take
// back the rows that they have given since Answered.
func (s *Session) Fail() {
	s.portals.eachFeed((*feed.Feed).GiveBack)
	if s.Status() == Idle {
		s.transactions.rollback()
	} else {
		s.transactions.fail()
	}
}

// guard runs one call from the client inside a transaction and under statement_timeout. An error or a panic
// fails the transaction.
func (s *Session) guard(cancel *env.Cancel, work func() error) (err error) {
	s.caller.Cancel = cancel
	if limit := s.caller.Settings.Timeout; limit > 0 {
		var stop func()
		s.caller.Cancel, stop = scope.WithTimeout(s.caller.Env, cancel, limit, scope.ErrTimeout)
		defer stop()
	}
	defer func() {
		if r := recover(); r != nil {
			s.caller.Env.Log().Error("a statement panicked", "panic", r, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", r).
				WithHint("This is a bug. The server's log has the details.")
		}
		if errors.Is(err, scope.ErrTemporariesLost) {
			s.terminate()
		}
		if err != nil {
			s.Fail()
		}
	}()
	s.transactions.begin()
	if t := s.caller.Txn; t.Explicit {
		t.ElapsedMicros = max(t.ElapsedMicros, s.caller.Env.Now().UnixMicro()-t.StartMicros)
	}
	if err := s.endIfLocksLost(); err != nil {
		return err
	}
	return work()
}

// ShowIdle tells the other sessions that this one is waiting for its client.
func (s *Session) ShowIdle() {
	switch s.Status() {
	case Idle:
		s.activity.show("idle", "")
	case InTransaction:
		s.activity.show("idle in transaction", "")
	case Failed:
		s.activity.show("idle in transaction (aborted)", "")
	}
}

// ChangedParameters returns the reported settings that have changed since it was last called.
func (s *Session) ChangedParameters() []Parameter { return s.variables.changed() }
