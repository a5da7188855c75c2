package multiset

// Skip makes the cursor pass over the pages whose summaries the test accepts, without reading them. It may
// still show rows of such a page: those that share a leaf with the place that it seeks. The sets must have
// a Summarizer.
func (c *Cursor) Skip(test func(summary []byte) bool) { c.skip = test }

// skips takes a page that has rows. If it cannot be summarized, the cursor stops when it tries to read it.
func (c *Cursor) skips(p *page) bool {
	if c.skip == nil || c.err != nil {
		return false
	}
	var summary []byte
	summary, c.err = c.sets.summaryOf(p, c.version)
	return c.err == nil && c.skip(summary)
}
