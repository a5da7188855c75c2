package stream

// dropExpired follows a flush. It takes from memory the rows that can match no later change, once
// the rows stored or expired since the last time pay for visiting all. The matches that they gave
// stay counted.
func (j *join) dropExpired() {
	moved, credit := false, j.sweepCredit
	for _, side := range j.sides {
		if side.times != nil && side.times.neededFrom != side.sweptAt {
			moved, credit = true, credit+side.times.likelyExpired()
		}
	}
	if !moved || 4*credit < j.sweepCost {
		return
	}
	for _, side := range j.sides {
		if side.times != nil {
			side.sweptAt, side.times.survivors = side.times.neededFrom, 0
			side.rows.small.dropExpired()
		}
	}
	j.sweepCredit, j.sweepCost = 0, 0
	for id := range int32(j.cache.len()) {
		rows := j.sides[0].rows.count(id) + j.sides[1].rows.count(id)
		j.sweepCost += rows
		if rows == 0 {
			j.cache.vacate(id)
		}
	}
	j.swept = true
}

func (l *rowLog) dropExpired() { l.compact(l.times) }

func (b joinBags) dropExpired() {
	for id, root := range b.roots {
		if root > 0 {
			b.roots[id] = b.withoutExpired(root)
		}
	}
}

func (b joinBags) withoutExpired(n int32) int32 {
	if n == 0 {
		return 0
	}
	node := &b.nodes[n]
	node.left, node.right = b.withoutExpired(node.left), b.withoutExpired(node.right)
	if b.times.survives(b.row(n)) {
		return b.summarize(n)
	}
	return b.release(n)
}
