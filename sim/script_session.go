package sim

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const (
	// calmAttempts is how often a statement is tried after the world has healed for it.
	calmAttempts = 30
	// calmTimeout is how long each such attempt may take.
	calmTimeout = 10 * time.Minute

	txIdle = 'I'
)

// errAnswerLost says that a statement took effect, though its answer never came.
var errAnswerLost = errors.New("its answer was lost")

// A steadySession runs each statement exactly once, whatever the faults. It is the cluster's only writer.
type steadySession struct {
	*client
	// setup and transaction bring a new connection to where the last one was.
	setup, transaction []string
}

// run returns a statement's answer, or errAnswerLost.
func (s *steadySession) run(sql string) (answer, error) {
	for attempt := 0; ; attempt++ {
		transactions, objects := s.audit.transactions, s.objects()
		a, err := s.attempt(sql)
		if !causedByFault(err) || !s.nemesis.struck || attempt == calmAttempts {
			s.remember(sql, a, err)
			return a, err
		}
		s.disconnect()
		if !s.nemesis.calm {
			s.nemesis.heal()
			s.timeout = calmTimeout
			defer func() { s.nemesis.resume(); s.timeout = statementTimeout }()
		}
		if !errors.Is(err, errNotSent) && (isDDL(sql) || inDoubt(err)) {
			s.settle()
		}
		if wrote := s.audit.transactions > transactions; wrote || isDDL(sql) && !bytes.Equal(s.objects(), objects) {
			s.driver.Probe("script: a statement in doubt had taken effect")
			if !isDDL(sql) {
				s.remember(sql, answer{tag: "COMMIT", status: txIdle}, nil)
			}
			return answer{}, errAnswerLost
		}
		s.driver.Probe("script: a statement is tried again")
		s.driver.Sleep(500 * time.Millisecond)
	}
}

func (s *steadySession) attempt(sql string) (answer, error) {
	if s.conn == nil {
		if err := s.connect(); err != nil {
			return answer{}, err
		}
		for _, earlier := range slices.Concat(s.setup, s.transaction) {
			if _, err := s.exchange(&pgproto3.Query{String: earlier}); causedByFault(err) {
				return answer{}, errors.Join(errNotSent, errors.New(err.Error()))
			}
		}
	}
	return s.send(sql, &pgproto3.Query{String: sql})
}

func (s *steadySession) remember(sql string, a answer, err error) {
	switch {
	case a.status != txIdle:
		if !isDDL(sql) || err != nil { // DDL commits at once
			s.transaction = append(s.transaction, sql)
		}
	case a.tag == "COMMIT":
		s.setup = append(s.setup, slices.DeleteFunc(s.transaction, func(sql string) bool { return !setsUpSession(sql) })...)
		s.transaction = nil
	default:
		s.transaction = nil
		if err == nil && setsUpSession(sql) {
			s.setup = append(s.setup, sql)
		}
	}
}

// settle makes the log final on all that has been sent: a new leader's first entry fences whatever
// is still in flight, and drops any foreground job that is unfinished.
func (s *steadySession) settle() {
	s.cluster.replaceAll()
	for index := s.audit.log.Index(); s.audit.durable.Leader.Term <= index; {
		s.driver.Sleep(50 * time.Millisecond)
	}
}

// objects returns the durable catalog, less the counters that an undone change would have moved.
func (s *steadySession) objects() []byte {
	objects := *s.audit.durable.Catalog
	objects.Version, objects.NextID = 0, 0
	return codec.Encode(&objects)
}

// codeOf returns the SQLSTATE of an error that the server sent, or "".
func codeOf(err error) string {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		return string(e.Code)
	}
	return ""
}
