package frontend

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/system"
)

// maxShownQueryBytes is how much of a statement pg_stat_activity keeps.
const maxShownQueryBytes = 1024

// roster is what a frontend's sessions can see of each other.
type roster struct {
	mu      sync.Mutex
	entries map[uint32]*rosterEntry
}

type rosterEntry struct {
	system.Activity
	interrupt func(terminate bool)
}

func (s *Session) enrol(interrupt func(terminate bool)) {
	s.roster.mu.Lock()
	if s.roster.entries == nil {
		s.roster.entries = map[uint32]*rosterEntry{}
	}
	s.roster.entries[s.processID] = &rosterEntry{system.Activity{ProcessID: s.processID, Connected: s.env.Now()}, interrupt}
	s.roster.mu.Unlock()
	s.ShowIdle()
}

func (s *Session) withdraw() {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	delete(s.roster.entries, s.processID)
}

// ShowIdle tells the other sessions that this one is waiting for its client.
func (s *Session) ShowIdle() {
	switch s.Status() {
	case Idle:
		s.showActivity("idle", "")
	case InTransaction:
		s.showActivity("idle in transaction", "")
	case Failed:
		s.showActivity("idle in transaction (aborted)", "")
	}
}

// showActivity keeps the last query unless it is given a new one.
func (s *Session) showActivity(state, query string) {
	if len(query) > maxShownQueryBytes {
		query = strings.Clone(strings.ToValidUTF8(query[:maxShownQueryBytes], ""))
	}
	now := s.env.Now()
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	a := s.roster.entries[s.processID]
	a.Database, a.Application = s.settings.database, s.settings.get(catalog.ApplicationName)
	a.State, a.StateChanged, a.TransactionStarted = state, now, time.Time{}
	if s.txn != nil {
		a.TransactionStarted = time.UnixMicro(s.txn.startMicros)
	}
	if query != "" {
		a.Query, a.QueryStarted = query, now
	}
}

func (s *sessionState) Activities() (all []system.Activity) {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.roster.entries)) {
		all = append(all, s.roster.entries[id].Activity)
	}
	return all
}

func (s *sessionState) Interrupt(processID uint32, terminate bool) bool {
	s.roster.mu.Lock()
	entry := s.roster.entries[processID]
	s.roster.mu.Unlock()
	if entry == nil || entry.interrupt == nil {
		return false
	}
	entry.interrupt(terminate)
	return true
}
