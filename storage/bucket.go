package storage

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// Bucket is a strongly consistent set of immutable objects. It is safe for concurrent use.
// It keeps no slice that it is given, and the slices that it returns are the caller's.
type Bucket interface {
	// Create stores an object atomically and durably, or returns ErrExists or ErrFull. After any other error
	// the outcome is unknown: the object may exist, or may appear later.
	Create(name string, data []byte) error
	// Get returns a whole object, or ErrNotFound.
	Get(name string) ([]byte, error)
	// ReadAt returns exactly size bytes of an object. One that is too short is ErrDamaged.
	ReadAt(name string, offset int64, size int) ([]byte, error)
	// List returns, sorted, the names that start with prefix and are greater than after.
	// A listing of a handful of names shows them as they were at one instant.
	List(prefix, after string) ([]string, error)
	// Delete removes an object if it exists.
	Delete(name string) error
}

// MemoryBucket is a Bucket that lasts as long as the process.
type MemoryBucket struct {
	mu      sync.Mutex
	objects map[string][]byte
}

// NewMemoryBucket returns an empty bucket.
func NewMemoryBucket() *MemoryBucket { return &MemoryBucket{objects: map[string][]byte{}} }

// Create implements Bucket.
func (m *MemoryBucket) Create(name string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, taken := m.objects[name]; taken {
		return objectError(name, ErrExists)
	}
	m.objects[name] = bytes.Clone(data)
	return nil
}

// Get implements Bucket.
func (m *MemoryBucket) Get(name string) ([]byte, error) {
	data, err := m.find(name)
	return bytes.Clone(data), err
}

// ReadAt implements Bucket.
func (m *MemoryBucket) ReadAt(name string, offset int64, size int) ([]byte, error) {
	data, err := m.find(name)
	if err != nil {
		return nil, err
	}
	if offset+int64(size) > int64(len(data)) {
		return nil, damaged(name, "it is too short")
	}
	return bytes.Clone(data[offset:][:size]), nil
}

// List implements Bucket.
func (m *MemoryBucket) List(prefix, after string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var names []string
	for name := range m.objects { //determinism:unordered sorted below
		if strings.HasPrefix(name, prefix) && name > after {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Delete implements Bucket.
func (m *MemoryBucket) Delete(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, name)
	return nil
}

func (m *MemoryBucket) find(name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, found := m.objects[name]
	if !found {
		return nil, objectError(name, ErrNotFound)
	}
	return data, nil
}
