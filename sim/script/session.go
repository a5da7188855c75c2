package script

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/sim/harness"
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

// An exactlyOnceSession runs each statement exactly once, whatever the faults. When an answer is lost, it
// looks at the commit log to see whether the statement took effect. That works because it is the cluster's
// only writer.
type exactlyOnceSession struct {
	sim    *harness.Simulation
	client *harness.Client
	// setup has the statements that changed the session's settings, and transaction those of the open
	// transaction. A new connection repeats both.
	setup, transaction []string
}

// run returns a statement's answer, or errAnswerLost.
func (s *exactlyOnceSession) run(sql string) (harness.Answer, error) {
	for attempt := 0; ; attempt++ {
		transactions := s.sim.Audit.Transactions
		objects := s.objects()
		a, err := s.attempt(sql)
		if !harness.CausedByFault(err) || !s.sim.Nemesis.Struck || attempt == calmAttempts {
			s.remember(sql, a, err)
			return a, err
		}
		s.client.Disconnect()
		if !s.sim.Nemesis.Calm {
			s.sim.Nemesis.Heal()
			s.client.Timeout = calmTimeout
			defer func() {
				s.sim.Nemesis.Resume()
				s.client.Timeout = harness.StatementTimeout
			}()
		}
		if !errors.Is(err, harness.ErrNotSent) && (isDDL(sql) || harness.InDoubt(err)) {
			s.settle()
		}
		defines := isDDL(sql) || slices.ContainsFunc(s.transaction, isDDL)
		if wrote := s.sim.Audit.Transactions > transactions; wrote || defines && !bytes.Equal(s.objects(), objects) {
			s.sim.Driver.Probe("script: a statement in doubt had taken effect")
			if !isDDL(sql) {
				s.remember(sql, harness.Answer{Tag: "COMMIT", Status: txIdle}, nil)
			}
			return harness.Answer{}, errAnswerLost
		}
		s.sim.Driver.Probe("script: a statement is tried again")
		s.sim.Driver.Sleep(500 * time.Millisecond)
	}
}

func (s *exactlyOnceSession) attempt(sql string) (harness.Answer, error) {
	if s.client.Conn == nil {
		if err := s.client.Connect(); err != nil {
			return harness.Answer{}, err
		}
		for _, earlier := range slices.Concat(s.setup, s.transaction) {
			if _, err := s.client.Exchange(&pgproto3.Query{String: earlier}); harness.CausedByFault(err) {
				return harness.Answer{}, errors.Join(harness.ErrNotSent, errors.New(err.Error()))
			}
		}
	}
	return s.client.Send(sql, &pgproto3.Query{String: sql})
}

// remember notes a statement that a new connection would have to repeat.
func (s *exactlyOnceSession) remember(sql string, a harness.Answer, err error) {
	switch {
	case a.Status != txIdle:
		s.transaction = append(s.transaction, sql)
	case a.Tag == "COMMIT":
		s.setup = append(s.setup, slices.DeleteFunc(s.transaction, func(sql string) bool { return !setsUpSession(sql) })...)
		s.transaction = nil
	default:
		s.transaction = nil
		if err == nil && setsUpSession(sql) {
			s.setup = append(s.setup, sql)
		}
	}
}

// settle makes sure that nothing which has been sent can still take effect. It replaces every process: the new
// leader's first log entry fences what is in flight, and drops any unfinished foreground job.
func (s *exactlyOnceSession) settle() {
	s.sim.Cluster.ReplaceAll()
	for index := s.sim.Audit.Log.Index(); s.sim.Audit.Durable.Leader.Term <= index; {
		s.sim.Driver.Sleep(50 * time.Millisecond)
	}
}

// objects returns the durable catalog, less the counters that an undone change would have moved.
func (s *exactlyOnceSession) objects() []byte {
	objects := *s.sim.Audit.Durable.Catalog
	objects.Version, objects.NextID = 0, 0
	// A DROP leaves empty lists where there were none, and the two are encoded differently.
	for _, list := range reflect.ValueOf(&objects).Elem().Fields() {
		if list.Kind() == reflect.Slice && list.CanSet() && list.Len() == 0 {
			list.SetZero()
		}
	}
	return codec.Encode(&objects)
}

// codeOf returns the SQLSTATE of an error that the server sent, or "".
func codeOf(err error) string {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		return string(e.Code)
	}
	return ""
}
