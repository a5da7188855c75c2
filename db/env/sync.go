package env

// A Promise is a value that is set once. As a Waitable it is ready from then on.
// The zero value is unset.
type Promise[T any] struct {
	waiters
	set   bool
	value T
}

// A Latch is a Promise that carries nothing.
type Latch = Promise[struct{}]

// Set stores the value unless one is already there.
func (f *Promise[T]) Set(value T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.set {
		f.set, f.value = true, value
		f.wakeAll()
	}
}

// Get returns the value and whether it has been set.
func (f *Promise[T]) Get() (T, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.value, f.set
}

// Wait blocks until the value is set or the token fires.
func (f *Promise[T]) Wait(e Env, cancel *Cancel) (T, error) {
	err := Await(e, cancel, f)
	value, _ := f.Get()
	return value, err
}

func (f *Promise[T]) watch(p Parker) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.parkUnless(f.set, p)
}

// A Mailbox is a first-in, first-out queue with no limit: its senders must see to it that it stays small. As a
// Waitable it is ready while it is not empty. The zero value is empty.
type Mailbox[T any] struct {
	waiters
	items []T
}

// Put appends an item. It never blocks.
func (m *Mailbox[T]) Put(item T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = append(m.items, item)
	m.wakeAll()
}

// Poll takes the oldest item, if there is one.
func (m *Mailbox[T]) Poll() (item T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.items) == 0 {
		return item, false
	}
	item = m.items[0]
	clear(m.items[:1])
	m.items = m.items[1:]
	return item, true
}

// Drain takes every item.
func (m *Mailbox[T]) Drain() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = nil
	return items
}

// Take blocks until there is an item or the token fires. It returns a queued item even after that.
func (m *Mailbox[T]) Take(e Env, cancel *Cancel) (T, error) {
	for {
		item, ok := m.Poll()
		if ok {
			return item, nil
		}
		if err := Await(e, cancel, m); err != nil {
			return item, err
		}
	}
}

func (m *Mailbox[T]) watch(p Parker) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.parkUnless(len(m.items) > 0, p)
}

// A Semaphore counts permits. As a Waitable it is ready while one is free.
// The zero value has none.
type Semaphore struct {
	waiters
	free int
}

// Acquire takes a permit, blocking until one is free or the token fires.
func (s *Semaphore) Acquire(e Env, cancel *Cancel) error {
	for !s.TryAcquire() {
		if err := Await(e, cancel, s); err != nil {
			return err
		}
	}
	return nil
}

// TryAcquire takes a permit if one is free.
func (s *Semaphore) TryAcquire() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free == 0 {
		return false
	}
	s.free--
	return true
}

// Release adds n permits.
func (s *Semaphore) Release(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += n
	s.wakeAll()
}

func (s *Semaphore) watch(p Parker) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parkUnless(s.free > 0, p)
}

// A Mutex may be held across calls that park. Tasks get it in the order they asked.
// The zero value is unlocked.
type Mutex struct {
	waiters
	queue []*Latch // the holder, then those waiting
}

// Lock blocks until the mutex is held or the token fires.
func (m *Mutex) Lock(e Env, cancel *Cancel) error {
	turn := new(Latch)
	m.mu.Lock()
	m.queue = append(m.queue, turn)
	first := len(m.queue) == 1
	m.mu.Unlock()
	if first {
		return nil
	}
	err := Await(e, cancel, turn)
	if err != nil {
		m.leave(turn)
	}
	return err
}

// Unlock passes the mutex to the next task in line.
func (m *Mutex) Unlock() { m.leave(nil) }

// leave removes a task's latch from the queue, or the holder's if turn is nil, and wakes the next holder.
func (m *Mutex) leave(turn *Latch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, queued := range m.queue {
		if turn == nil || queued == turn {
			m.queue = append(m.queue[:i], m.queue[i+1:]...)
			break
		}
	}
	if len(m.queue) > 0 {
		m.queue[0].Set(struct{}{})
	}
}

// A Group tracks running tasks. As a Waitable it is ready while none is running.
// The zero value is empty.
type Group struct {
	waiters
	running int
}

// Go starts a task as a member of the group.
func (g *Group) Go(e Env, name string, task func()) {
	g.add(1)
	e.Go(name, func() {
		defer g.add(-1)
		task()
	})
}

// Wait blocks until every member has returned.
func (g *Group) Wait(e Env) { WaitAny(e, Forever, g) }

func (g *Group) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running += n
	if g.running == 0 {
		g.wakeAll()
	}
}

func (g *Group) watch(p Parker) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.parkUnless(g.running == 0, p)
}
