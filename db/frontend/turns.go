package frontend

import (
	"sync"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/env"
)

// turns lines up the lone statements of one frontend that would otherwise keep conflicting.
// Only progress depends on it: meta finds the conflicts.
//
// A guarded write holds the turn of its first row until it has committed, so statements on one hot
// row take it in order. A statement that keeps losing, as one over many rows may, holds its table's
// turn instead, and every other write to the table waits for that before it commits.
type turns struct {
	mu    sync.Mutex
	lines map[turnKey]*line
}

// turnKey names a row, or with an empty row the table.
type turnKey struct {
	table catalog.ID
	row   string
}

type line struct {
	env.Mutex
	members int
}

// lock takes a turn, and reports whether anyone was ahead.
func (t *turns) lock(e env.Env, cancel *env.Cancel, key turnKey) (waited bool, err error) {
	t.mu.Lock()
	if t.lines == nil {
		t.lines = map[turnKey]*line{}
	}
	l := t.lines[key]
	waited = l != nil
	if !waited {
		l = new(line)
		t.lines[key] = l
	}
	l.members++
	t.mu.Unlock()
	if err = l.Lock(e, cancel); err != nil {
		t.leave(key)
	}
	return waited, err
}

func (t *turns) unlock(key turnKey) { t.leave(key).Unlock() }

func (t *turns) leave(key turnKey) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.lines[key]
	l.members--
	if l.members == 0 {
		delete(t.lines, key)
	}
	return l
}

func (t *turns) taken(key turnKey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lines[key] != nil
}

// place is the one turn that a statement holds, if any.
type place struct {
	session *Session
	held    *turnKey
}

// take returns nil when the write may be sent, and errQueued if it waited for so long that it
// had better be worked out again.
func (p *place) take(w client.Write, starved bool) error {
	s, table := p.session, turnKey{table: w.Table.ID}
	wanted := table
	if !starved {
		wanted.row = string(appendRowKey([]byte{0}, w.Table, w.Chunks[0], 0))
	}
	if w.Guarded && (p.held == nil || starved && *p.held != table) {
		p.leave()
		waited, err := s.turns.lock(s.env, s.cancel, wanted)
		if err != nil {
			return err
		}
		p.held = &wanted
		if waited || starved {
			return errQueued
		}
	}
	if w.Guarded && starved || !s.turns.taken(table) {
		return nil
	}
	if _, err := s.turns.lock(s.env, s.cancel, table); err != nil {
		return err
	}
	s.turns.unlock(table)
	return nil
}

func (p *place) leave() {
	if p.held != nil {
		p.session.turns.unlock(*p.held)
		p.held = nil
	}
}
