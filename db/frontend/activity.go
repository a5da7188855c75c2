package frontend

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/settings"
)

// maxShownQueryBytes is how much of a statement pg_stat_activity keeps.
const maxShownQueryBytes = 1024

// roster is what others can see of a frontend's sessions. It implements client.Sessions.
type roster struct {
	mu      sync.Mutex
	entries map[uint32]*rosterEntry
}

type rosterEntry struct {
	protocol.Activity
	interrupt func(terminate bool)
}

func (s *Session) enrol(interrupt func(terminate bool)) {
	s.roster.mu.Lock()
	if s.roster.entries == nil {
		s.roster.entries = map[uint32]*rosterEntry{}
	}
	s.roster.entries[s.processID] = &rosterEntry{protocol.Activity{ProcessID: s.processID, User: s.settings.who.login, ConnectedMicros: s.env.Now().UnixMicro()}, interrupt}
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
	now := s.env.Now().UnixMicro()
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	a := s.roster.entries[s.processID]
	a.Database, a.Application = s.settings.database, s.settings.get(settings.ApplicationName)
	a.State, a.StateMicros, a.TransactionMicros = state, now, 0
	if s.txn != nil {
		a.TransactionMicros = s.txn.startMicros
	}
	if query != "" {
		a.Query, a.QueryMicros = query, now
	}
}

func (r *roster) Activities() (all []protocol.Activity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(r.entries)) {
		a := r.entries[id].Activity
		a.Query = withoutCredentials(a.Query)
		all = append(all, a)
	}
	return all
}

// credentialWords come before any literal that may be a credential.
var credentialWords = regexp.MustCompile(`(?i)password|secret|\bconnect(or|ion)\b|\bwith\s*\(`)

// withoutCredentials cuts a statement that may hold a credential short at its first value.
func withoutCredentials(query string) string {
	word := credentialWords.FindStringIndex(query)
	if word == nil {
		return query
	}
	if value := strings.IndexAny(query[word[0]:], "'$="); value >= 0 {
		return query[:word[0]+value] + "[hidden]"
	}
	return query
}

func (r *roster) Interrupt(request protocol.Interrupt) bool {
	r.mu.Lock()
	entry := r.entries[request.ProcessID]
	r.mu.Unlock()
	if entry == nil || entry.interrupt == nil {
		return false
	}
	entry.interrupt(request.Terminate)
	return true
}

func (s *sessionState) ClusterStatus() (*protocol.Status, error) { return s.cluster.Status(s.cancel) }

func (s *sessionState) Activities() []protocol.Activity { return s.roster.Activities() }

func (s *sessionState) Interrupt(request protocol.Interrupt) (bool, error) {
	return s.cluster.Interrupt(s.cancel, request)
}
