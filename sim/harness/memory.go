package harness

// TakeMemory holds all that a machine's process has for queries and computed values, but for so many bytes.
// It allocates nothing. A machine that has no running process is left alone.
func (c *Cluster) TakeMemory(m *Machine, leftBytes int64) (release func()) {
	if !m.Up() {
		return func() {}
	}
	running, started := m.process.Get()
	if !started {
		return func() {}
	}
	c.world.Announce("%s runs short of memory", m.Name)
	pool := running.Node.Memory.Queries
	held := pool.Open()
	held.Count(pool.CeilingBytes() - pool.UsedBytes() - leftBytes)
	return held.Close
}
