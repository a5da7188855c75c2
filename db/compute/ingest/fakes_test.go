package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/testkit"
	"github.com/freshet-db/freshet/db/types"
)

// A testActor writes down what it is asked to do.
type testActor struct {
	state      *state.State
	job        catalog.ID
	checkpoint uint64
	// written is the offsets table with all writes, and committed the same as of the last commit.
	written, committed map[string][]byte
	events             []string
}

func (a *testActor) note(format string, args ...any) {
	a.events = append(a.events, fmt.Sprintf(format, args...))
}

func (a *testActor) restart() {
	a.checkpoint = a.Job().Checkpoint + 1
	a.written = map[string][]byte{}
	maps.Copy(a.written, a.committed)
}

func (a *testActor) State() *state.State          { return a.state }
func (a *testActor) Job() *state.Job              { return a.state.Job(a.job) }
func (a *testActor) Checkpoint() uint64           { return a.checkpoint }
func (a *testActor) Table(_, n int) opstate.Table { return offsetsTable{actor: a, number: n} }
func (a *testActor) Eval() *expr.Context          { return &expr.Context{Zone: time.UTC} }
func (a *testActor) DeleteRejected(key []byte)    { a.note("delete the rejection %q", key) }

func (a *testActor) HoldState() (*state.State, func(), error) { return a.state, func() {}, nil }

func (a *testActor) Push(_ int, chunk *types.Chunk) error {
	if chunk.Rows > 0 {
		a.note("push %s", strings.Join(testkit.FormatChanges(chunk), " "))
	}
	return nil
}

func (a *testActor) Advance(_ int, watermarks types.Watermarks) {
	// The transcripts have the event time in one of the first two columns.
	if watermark := max(watermarks.Of(0), watermarks.Of(1)); watermark != types.NoWatermark {
		a.note("watermark %s", formatTime(watermark))
	}
}

func (a *testActor) WriteTable(_ int, table *catalog.Relation, rows *types.Chunk) {
	a.note("write to %s %s", table.Name, strings.Join(testkit.FormatChanges(rows), " "))
}

func (a *testActor) KeepRejected(row state.RejectedRow) {
	a.note("reject %s: %s", row.Payload, row.Reason)
}

// An offsetsTable has the methods that a feed uses.
type offsetsTable struct {
	opstate.Table
	actor  *testActor
	number int
}

func (t offsetsTable) Get(key []byte) ([]byte, bool, error) {
	value, found := t.actor.committed[fmt.Sprintf("%d %x", t.number, key)]
	return value, found, nil
}

func (t offsetsTable) GetAll(keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i], _, _ = t.Get(key)
	}
	return values, nil
}

func (t offsetsTable) Put(key, value []byte) {
	t.actor.written[fmt.Sprintf("%d %x", t.number, key)] = value
	var saved split
	saved.decode(value)
	if t.number == state.BacklogTable {
		t.actor.note("save %d as the end of the backlog in %s", saved.offset, key)
	} else if key[1] == 0 {
		t.actor.note("save %d as the number of row ids used", saved.offset)
	} else {
		t.actor.note("save offset %d of %s", saved.offset, key[1:])
	}
}

// A testSource has splits whose messages are rows as testkit writes them. An offset counts messages.
type testSource struct {
	relation    *catalog.Relation
	messages    map[string][]string
	startsAtEnd bool
	down        bool
}

func (s *testSource) produce(split string, messages []string) {
	if s.messages == nil {
		s.messages = map[string][]string{}
	}
	s.messages[split] = append(s.messages[split], messages...)
}

func (s *testSource) Splits() (splits []connector.Split, _ error) {
	for _, id := range slices.Sorted(maps.Keys(s.messages)) {
		split := connector.Split{ID: id, End: int64(len(s.messages[id]))}
		if s.startsAtEnd {
			split.Start = split.End
		}
		splits = append(splits, split)
	}
	return splits, nil
}

func (s *testSource) Open(split string, offset int64, reading connector.Reading) (connector.SplitReader, error) {
	return &testReader{source: s, columns: reading.Columns, offset: offset}, nil
}

func (s *testSource) Decoder(string, connector.Reading) (connector.Decoder, error) {
	return nil, errors.New("the test source replays nothing")
}

func (s *testSource) RedactSecrets(err error) error { return err }
func (s *testSource) Close()                        {}

type testReader struct {
	source  *testSource
	columns []int
	offset  int64
	// batch has the messages last read.
	batch []string
}

func (r *testReader) Read(split connector.Split, maxRows int) (*connector.Batch, error) {
	if r.source.down {
		return nil, connector.Outage{Cause: errors.New("the source is down")}
	}
	end := min(r.offset+int64(maxRows), split.End)
	if end == r.offset {
		return nil, nil
	}
	r.batch = r.source.messages[split.ID][r.offset:end]
	r.offset = end
	rows := testkit.ParseChanges(r.source.relation, strings.Join(r.batch, " "))
	return &connector.Batch{Chunk: rows.Project(r.columns), Offset: end}, nil
}

func (r *testReader) Message(row int) (connector.Message, error) {
	return connector.Message{Value: []byte(r.batch[row])}, nil
}

func (r *testReader) Close() {}
