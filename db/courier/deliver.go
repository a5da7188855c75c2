package courier

import (
	"errors"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/changes"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/sink"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/parse"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// A delivery is one attempt at sending a sink's log to its target.
type delivery struct {
	*courier
	target sink.Target
	// table is the same target, if it is a table of the cluster.
	table *tableTarget
}

// A stretch is consecutive entries of the log, of which the target gets the net change.
type stretch struct {
	parts []storage.Blob
	bytes int64
	end   state.Epoch
}

func (s *stretch) extend(parts []storage.Blob, end state.Epoch) {
	for _, part := range parts {
		if part.Size > 0 {
			s.parts, s.bytes = append(s.parts, part), s.bytes+part.Size
		}
	}
	s.end = end
}

func (c *courier) deliver() (err error) {
	d := &delivery{courier: c}
	if c.relation.Delivery.Table != 0 {
		d.table = &tableTarget{courier: c}
		d.target = d.table
	} else {
		d.target, err = c.outside.OpenSink(c.env, c.stop, c.relation, c.connector)
		if err != nil {
			return err
		}
	}
	defer d.target.Close()
	if err := d.resume(); err != nil {
		return err
	}
	for {
		hold := c.follower.Hold()
		idle, err := d.step(hold.State)
		hold.Release()
		if err == nil && idle {
			err = env.Await(c.env, c.stop, hold.Changed)
		}
		if err != nil {
			return err
		}
	}
}

// resume takes up the target's position, which is ahead if the last courier could not say what it
// had done. It fences that courier in the cluster as well as in the target, as a batch that cancels
// out moves only the transfer.
func (d *delivery) resume() error {
	position, err := d.target.Resume()
	next := d.transfer
	switch {
	case err != nil || d.table != nil:
		return err
	case position > next.Position:
		d.env.Probe("courier.target_was_ahead")
		next.Position, next.Written = position, position
	case position > 0 && position < next.Written:
		return sqlerr.New(sqlerr.DataCorrupted, "the target has lost changes that it had committed").
			WithDetail("It may have been restored from a backup, or have failed over to a replica that was behind.").
			WithHint("Empty the target, and create the sink again.")
	}
	return d.advance(client.Carried{}, next)
}

// step delivers one batch, or reports that a state has nothing to deliver.
func (d *delivery) step(s *state.State) (idle bool, err error) {
	if err := d.check(s); err != nil {
		return false, err
	}
	job, next := s.Job(d.id), d.transfer
	batch, held := d.nextBatch(s, job)
	switch {
	case batch == nil && held:
		d.env.Probe("courier.held_back")
		return true, d.report(d.obstacle(s))
	case batch != nil:
		next.Position = uint64(batch[len(batch)-1].end)
		rows, err := d.send(batch, next.Position)
		if err != nil {
			return false, err
		}
		next.Rows += rows
		if rows > 0 {
			next.Written = next.Position
		}
	}
	following, more := job.Log.Next(state.Epoch(next.Position))
	next.Ready, next.Failure = !more || following > job.Start, nil
	if next == d.transfer {
		return true, nil
	}
	if d.env.Fault("courier.fail_after_delivery") {
		return false, errOutdated
	}
	var carried client.Carried
	if d.table != nil {
		carried.Writes = d.table.take()
	}
	return false, d.advance(carried, next)
}

// nextBatch picks what to deliver in one transaction. Every stretch ends where no expression fails
// upstream, and held says that the rest of the log has no such place.
func (d *delivery) nextBatch(s *state.State, job *state.Job) (batch []stretch, held bool) {
	var open stretch
	limit := d.limit()
	key, more := job.Log.Next(state.Epoch(d.transfer.Position))
	for bytes := int64(0); more && bytes < limit; {
		open.extend(job.Log.Parts(key), key)
		epoch := job.EpochOfKey(key)
		clean, ok := s.CleanFrom(job.ID, epoch)
		if !ok {
			return batch, true
		}
		// An error can end with no change to the sink's rows, so any epoch before the next change will do.
		var unchangedThrough state.Epoch
		key, more = job.Log.Next(key)
		if more {
			unchangedThrough = job.EpochOfKey(key) - 1
		} else {
			unchangedThrough = s.Frontiers().Of(job)
		}
		switch midBackfill := more && key < job.Start; {
		case clean > max(epoch, unchangedThrough), midBackfill && open.bytes < limit:
			continue
		case batch != nil && d.coalesces():
			batch[0].extend(open.parts, open.end)
		default:
			batch = append(batch, open)
		}
		bytes, open = bytes+open.bytes, stretch{}
	}
	return batch, false
}

func (d *delivery) obstacle(s *state.State) error {
	upstream := s.Upstream([]catalog.ID{d.id})
	failing := upstream[max(slices.IndexFunc(upstream, func(job *state.Job) bool { return job.Errors != 0 }), 0)]
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "holding back while rows fail an expression of %q", s.Catalog.Relation(failing.ID).Name).
		WithHint("Fix or delete the rows that freshet.view_errors lists, or accept NULL for them: ALTER SINK %s SET (on_error = 'null').",
			parse.QuoteIdent(d.relation.Name))
}

// coalesces reports whether to leave out the states that a batch passes through. After the target
// has refused a value, that lets a later correction of the row take its place.
func (d *delivery) coalesces() bool {
	if delivery := d.relation.Delivery; delivery.Key == nil || delivery.IgnoreDeletes {
		return false
	}
	failure := d.transfer.Failure
	return d.target.HidesSteps() || failure != nil && slices.ContainsFunc([]string{"22", "23", "54"}, func(class string) bool {
		return strings.HasPrefix(string(failure.Code), class)
	})
}

// send writes a batch to the target in one transaction, unless its changes cancel out.
func (d *delivery) send(batch []stretch, position uint64) (rows int64, err error) {
	write := func(c *types.Chunk) error {
		if rows == 0 {
			if err := d.target.Begin(position); err != nil {
				return err
			}
		}
		for row := range c.Rows {
			if c.Op(row) != types.UpdateDelete {
				rows++
			}
		}
		return d.target.Write(c)
	}
	for _, s := range batch {
		if err := d.sendStretch(s, write); err != nil {
			return 0, err
		}
	}
	if rows == 0 {
		return 0, nil
	}
	return rows, d.target.Commit()
}

// sendStretch nets a stretch that is too large for memory in several passes, each for a share of the keys.
func (d *delivery) sendStretch(s stretch, write func(*types.Chunk) error) error {
	if d.relation.AppendOnly {
		return d.eachChunk(s.parts, write)
	}
	passes := uint64(s.bytes/(4*d.limit()) + 1)
	for pass := range passes {
		net := changes.NewNet(d.relation.Types())
		err := d.eachChunk(s.parts, func(c *types.Chunk) error {
			net.Add(share(c, d.relation.Delivery.Key, pass, passes))
			return nil
		})
		if err != nil {
			return err
		}
		rows, copies, err := net.Counted()
		if err != nil {
			return err
		}
		for _, chunk := range byKey(d.relation, rows, copies, d.chunkRows) {
			if err := write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *delivery) eachChunk(parts []storage.Blob, visit func(*types.Chunk) error) error {
	for _, part := range parts {
		data, err := d.store.Read(part)
		for err == nil && len(data) > 0 {
			var chunk *types.Chunk
			chunk, data, err = types.DecodeChunk(data, nil)
			if err == nil && chunk.Rows > 0 {
				err = errors.Join(d.stop.Err(), visit(chunk))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
