package env

import (
	"slices"
	"sync/atomic"
)

// A Cancel is a token that tells work to stop, and why. The zero value is a root token that has not fired. As
// a Waitable it is ready once it has fired.
type Cancel struct {
	waiters
	cause    atomic.Pointer[error]
	parent   *Cancel
	children []*Cancel
}

// Child returns a token that also fires when c does. Fire or Release it when done with it.
func (c *Cancel) Child() *Cancel {
	child := &Cancel{parent: c}
	c.Adopt(child)
	return child
}

// Adopt makes another token fire when c does. It stays attached until then.
func (c *Cancel) Adopt(other *Cancel) {
	c.mu.Lock()
	cause := c.Err()
	if cause == nil {
		c.children = append(c.children, other)
	}
	c.mu.Unlock()
	if cause != nil {
		other.Fire(cause)
	}
}

// Fire cancels c and its descendants with a non-nil cause. The first cause stays.
func (c *Cancel) Fire(cause error) {
	c.mu.Lock()
	c.cause.CompareAndSwap(nil, &cause)
	children := c.children
	c.children = nil
	c.wakeAll()
	c.mu.Unlock()
	for _, child := range children {
		child.Fire(cause)
	}
	c.Release()
}

// Release detaches c from its parent.
func (c *Cancel) Release() {
	if parent := c.parent; parent != nil {
		parent.mu.Lock()
		defer parent.mu.Unlock()
		if i := slices.Index(parent.children, c); i >= 0 {
			parent.children = slices.Delete(parent.children, i, i+1)
		}
	}
}

// Err returns the cause, or nil if c has not fired. It costs one atomic load.
func (c *Cancel) Err() error {
	if cause := c.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (c *Cancel) watch(p Parker) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.parkUnless(c.cause.Load() != nil, p)
}
