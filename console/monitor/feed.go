package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// maxChanges is how many of a relation's newest changes a feed keeps.
	maxChanges = 1000
	// maxValueBytes is how much it keeps of each value.
	maxValueBytes = 4 << 10
	// tailColumns is how many columns TAIL puts first: the time, whether it is progress, and the count.
	tailColumns = 3
	retryDelay  = time.Second
)

// A Feed follows one relation until it is closed.
type Feed interface {
	// Changes returns what has been seen so far. It waits for nothing outside the process.
	Changes() Changes
	Close()
}

// Changes is the recent past of a relation.
type Changes struct {
	Columns []string
	// Recent is newest first, and Total counts the older ones too.
	Recent []Change
	Total  int
	// Err says why the feed is broken just now. Gaps counts the times that it has reconnected, and so may have
	// missed changes.
	Err  error
	Gaps int
}

// A Change adds some copies of a row or, if Copies is negative, removes them.
type Change struct {
	Serial int
	At     time.Time
	Copies int
	Values [][]byte
}

// Add records a change. While a feed collects changes, Recent is oldest first.
func (c *Changes) Add(at time.Time, copies int, values [][]byte) {
	c.Total++
	c.Recent = append(c.Recent[max(len(c.Recent)+1-maxChanges, 0):], Change{c.Total, at, copies, values})
}

// NewestFirst returns a copy in the order in which a feed hands changes out.
func (c Changes) NewestFirst() Changes {
	c.Recent = slices.Clone(c.Recent)
	slices.Reverse(c.Recent)
	return c
}

// serverFeed runs TAIL on a connection of its own, and again whenever that fails.
type serverFeed struct {
	stop    context.CancelFunc
	mu      sync.Mutex
	changes Changes
}

// Tail implements Source.
func (s *Server) Tail(job *Job) Feed {
	ctx, stop := context.WithCancel(context.Background())
	f := &serverFeed{stop: stop}
	go func() {
		for ctx.Err() == nil {
			err := f.follow(ctx, s, job)
			f.update(func(c *Changes) { c.Err = err })
			select {
			case <-ctx.Done():
			case <-time.After(retryDelay):
			}
		}
	}()
	return f
}

func (f *serverFeed) follow(ctx context.Context, s *Server, job *Job) error {
	conn, err := s.connect(ctx, job.Database)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	// A new reader's first progress row shows that it has begun, however quiet the relation is.
	reader := conn.ExecParams(ctx, "TAIL "+job.sqlName()+" WITH (SNAPSHOT = false, PROGRESS = true)", nil, nil, nil, nil)
	for first := true; reader.NextRow(); first = false {
		if first {
			f.begin(namesOf(reader.FieldDescriptions())[tailColumns:])
		}
		if err := f.take(reader.Values()); err != nil {
			return err
		}
	}
	if _, err = reader.Close(); err == nil {
		err = errors.New("the feed has ended")
	}
	return rootCause(err)
}

func (f *serverFeed) begin(columns []string) {
	f.update(func(c *Changes) {
		if c.Columns != nil {
			c.Gaps++
		}
		if !slices.Equal(c.Columns, columns) {
			c.Recent = nil
		}
		c.Columns, c.Err = columns, nil
	})
}

func (f *serverFeed) take(row [][]byte) error {
	if string(row[1]) == "t" {
		return nil
	}
	millis, timeErr := strconv.ParseFloat(string(row[0]), 64)
	copies, countErr := strconv.Atoi(string(row[2]))
	if err := errors.Join(timeErr, countErr); err != nil {
		return fmt.Errorf("read a change: %w", err)
	}
	values := slices.Clone(row[tailColumns:])
	for i, value := range values {
		values[i] = slices.Clone(value[:min(len(value), maxValueBytes)])
	}
	f.update(func(c *Changes) { c.Add(time.UnixMilli(int64(millis)), copies, values) })
	return nil
}

func (f *serverFeed) update(change func(*Changes)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.changes)
}

func (f *serverFeed) Changes() Changes {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changes.NewestFirst()
}

func (f *serverFeed) Close() { f.stop() }
