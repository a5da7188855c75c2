package frontend

import (
	"cmp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/settings"
	"github.com/freshet-db/freshet/db/sqlerr"
)

var errTimeout = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to statement timeout")

// Session is one connection's state.
type Session struct {
	*Frontend
	client    Client
	processID uint32
	// cancel is the token of the call in progress.
	cancel *env.Cancel

	// settings are those in force, initial what RESET returns to, and reported what the client knows.
	settings, initial, reported *sessionSettings
	// txn is nil between transactions.
	txn        *transaction
	statements map[string]*Statement
	// portals, cursors among them, are in the order they were opened.
	portals       []*Portal
	portalsOpened int
}

// Connect opens a session.
func (f *Frontend) Connect(cancel *env.Cancel, startup Startup, c Client) (*Session, error) {
	latest, err := f.latestCatalog(cancel)
	if err != nil {
		return nil, err
	}
	user, err := f.authenticate(latest, startup)
	if err != nil {
		return nil, err
	}
	s := &Session{Frontend: f, client: c, processID: startup.ProcessID, statements: map[string]*Statement{}}
	s.initial, err = startupSettings(latest, user, cmp.Or(startup.Database, startup.User), startup.Settings)
	if err != nil {
		return nil, err
	}
	s.settings = s.initial
	s.enrol(startup.Interrupt)
	return s, nil
}

// Close rolls back the transaction and frees what the session holds.
func (s *Session) Close() {
	defer s.withdraw()
	s.rollback()
	s.closePortals(func(*Portal) bool { return true })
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
	case s.txn == nil || !s.txn.explicit:
		return Idle
	case s.txn.failed:
		return Failed
	}
	return InTransaction
}

// IdleLimit returns how long the client may now stay silent, or env.Forever.
func (s *Session) IdleLimit() time.Duration {
	if s.Status() == Idle || s.settings.idleLimit == 0 {
		return env.Forever
	}
	return s.settings.idleLimit
}

// Sync commits the implicit transaction, if one is open.
func (s *Session) Sync(cancel *env.Cancel) error {
	if s.txn == nil || s.txn.explicit {
		return nil
	}
	return s.guard(cancel, s.commit)
}

// Fail records an error: a transaction block fails, and an implicit transaction rolls back.
func (s *Session) Fail() {
	if s.Status() == Idle {
		s.rollback()
	} else {
		s.txn.failed = true
	}
}

// guard runs one call from the client inside a transaction, under statement_timeout.
func (s *Session) guard(cancel *env.Cancel, work func() error) (err error) {
	s.cancel = cancel
	if limit := s.settings.timeout; limit > 0 {
		var stop func()
		s.cancel, stop = withTimeout(s.env, cancel, limit, errTimeout)
		defer stop()
	}
	defer func() {
		if r := recover(); r != nil {
			s.env.Log().Error("a statement panicked", "panic", r, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", r).WithHint("This is a bug. The server's log has the details.")
		}
		if err != nil {
			s.Fail()
		}
	}()
	s.begin()
	return work()
}

// withTimeout returns a child token that fires after a while, unless it is stopped first.
func withTimeout(e env.Env, parent *env.Cancel, limit time.Duration, cause error) (child *env.Cancel, stop func()) {
	child = parent.Child()
	stopped := new(env.Latch)
	e.Go("frontend timeout", func() {
		if env.WaitAny(e, limit, stopped) == env.TimedOut {
			child.Fire(cause)
		}
	})
	return child, func() {
		stopped.Set(struct{}{})
		child.Release()
	}
}

func (s *Session) notice(format string, args ...any) {
	s.notify("NOTICE", "notice", sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

func (s *Session) warn(warning *sqlerr.Error) { s.notify("WARNING", "warning", warning) }

func (s *Session) notify(severity, level string, message *sqlerr.Error) {
	least := s.settings.get(settings.ClientMinMessages)
	if slices.Index(settings.MessageLevels, level) >= slices.Index(settings.MessageLevels, least) {
		s.client.Notice(severity, message)
	}
}
