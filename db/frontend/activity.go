package frontend

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/frontend/scope"
	"github.com/freshet-db/freshet/db/settings"
)

// maxShownQueryBytes is how much of a statement pg_stat_activity keeps.
const maxShownQueryBytes = 1024

// roster lists a frontend's sessions for other sessions to see and interrupt. It implements client.Sessions.
type roster struct {
	mu      sync.Mutex
	entries map[uint32]*rosterEntry
}

type rosterEntry struct {
	protocol.Activity
	interrupt func(terminate bool)
}

// activity keeps one session's entry in the roster up to date.
type activity struct {
	caller    *scope.Caller
	roster    *roster
	processID uint32
}

func (ac *activity) enrol(interrupt func(terminate bool)) {
	entry := &rosterEntry{
		Activity: protocol.Activity{
			ProcessID:       ac.processID,
			User:            ac.caller.Settings.Who.Login,
			ConnectedMicros: ac.caller.Env.Now().UnixMicro(),
		},
		interrupt: interrupt,
	}
	ac.roster.mu.Lock()
	defer ac.roster.mu.Unlock()
	if ac.roster.entries == nil {
		ac.roster.entries = map[uint32]*rosterEntry{}
	}
	ac.roster.entries[ac.processID] = entry
}

func (ac *activity) withdraw() {
	ac.roster.mu.Lock()
	defer ac.roster.mu.Unlock()
	delete(ac.roster.entries, ac.processID)
}

// show records the session's state. It keeps the last query unless it is given a new one.
func (ac *activity) show(state, query string) {
	if len(query) > maxShownQueryBytes {
		query = strings.Clone(strings.ToValidUTF8(query[:maxShownQueryBytes], ""))
	}
	now := ac.caller.Env.Now().UnixMicro()
	ac.roster.mu.Lock()
	defer ac.roster.mu.Unlock()
	a := ac.roster.entries[ac.processID]
	a.Database = ac.caller.Settings.Database
	a.Application = ac.caller.Settings.Get(settings.ApplicationName)
	a.State = state
	a.StateMicros = now
	a.TransactionMicros = 0
	if ac.caller.Txn != nil {
		a.TransactionMicros = ac.caller.Txn.StartMicros
	}
	if query != "" {
		a.Query = query
		a.QueryMicros = now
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
