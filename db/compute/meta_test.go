package compute

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rowstore"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/testkit"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

const metaAddress = "meta:5690"

func addressOf(node string) string { return node + ":5690" }

type metaConn = rpc.Conn[protocol.FromMeta, protocol.ToMeta]

// A testMeta speaks for the meta leader, and does only what a transcript tells it to.
type testMeta struct {
	env    env.Env
	store  *storage.Store
	schema *testkit.Schema
	state  *state.State
	// conns is by node, and runs by job.
	conns    map[string]*metaConn
	runs     map[string]*testRun
	withheld []func()
	// serial makes run numbers and object names unique.
	serial uint64
}

type testRun struct {
	id     protocol.Run
	actors [][]string
	nodes  []string
	// epoch is that of the newest step, and uncommitted lists those of the steps that have not committed.
	epoch       state.Epoch
	uncommitted []state.Epoch
	reports     map[string][]*protocol.StepDone
}

func newTestMeta(e env.Env, store *storage.Store) *testMeta {
	m := &testMeta{
		env: e, store: store, schema: testkit.NewSchema(), state: state.New(),
		conns: map[string]*metaConn{}, runs: map[string]*testRun{},
	}
	protocol.Meta.Handle(testkit.Must(rpc.NewEndpoint(e, metaAddress)), func(conn *metaConn) {
		node, _, _ := strings.Cut(testkit.Must(conn.Receive()).Hello.Address, ":")
		m.conns[node] = conn
		session := protocol.SessionID{Number: m.nextSerial()}
		conn.Send(protocol.FromMeta{Welcome: &protocol.Welcome{Session: session, State: m.state}})
	})
	return m
}

func (m *testMeta) nextSerial() uint64 {
	m.serial++
	return m.serial
}

func (m *testMeta) apply(ops ...state.Op) {
	m.state = m.state.Apply(ops...).AsEntry(m.state.Index + 1)
	for _, node := range slices.Sorted(maps.Keys(m.conns)) {
		m.conns[node].Send(protocol.FromMeta{Entry: &protocol.Entry{Index: m.state.Index, Ops: ops}})
	}
}

func (m *testMeta) job(name string) *state.Job { return m.state.Job(m.schema.Named(name).ID) }

func (m *testMeta) create(sql string) {
	declared := m.schema.Declare(sql)
	alter := &state.Alter{Change: declared.Change}
	if declared.Job != nil {
		alter.Jobs = []state.JobSpec{{ID: declared.Relation.ID, Plan: declared.Job}}
	}
	m.apply(state.Op{Alter: alter})
}

func (m *testMeta) write(name, changes string) {
	table := m.schema.Named(name)
	upload := m.store.NewUpload(fmt.Sprint(storage.DataPrefix, "write-", m.nextSerial()))
	var write protocol.Write
	write.Add(upload, table, []*types.Chunk{testkit.ParseChanges(table, changes)}, false)
	testkit.Must(0, upload.Finish())
	m.logWrites(write.Writes)
}

func (m *testMeta) logWrites(writes []state.TableWrite) {
	epoch := m.state.Epoch + 1
	m.apply(state.Op{Transaction: &state.Transaction{Epoch: epoch, Writes: writes}}, state.Op{Cut: &state.Cut{Epoch: epoch}})
}

func (m *testMeta) start(name string, on, byFragment []string) {
	job := m.job(name)
	r := &testRun{id: protocol.Run{Job: job.ID, Number: m.nextSerial()}, epoch: job.Epoch, reports: map[string][]*protocol.StepDone{}}
	for i, fragment := range job.Plan.Fragments {
		nodes := on
		if byFragment != nil {
			nodes = byFragment[i : i+1]
		} else if fragment.Single {
			nodes = on[:1]
		}
		var addresses []string
		for _, node := range nodes {
			addresses = append(addresses, addressOf(node))
		}
		r.actors = append(r.actors, addresses)
		r.nodes = append(r.nodes, nodes...)
	}
	r.nodes = slices.Compact(slices.Sorted(slices.Values(r.nodes)))
	m.runs[name] = r
	m.tell(r, protocol.FromMeta{Start: &protocol.Start{Run: r.id, Actors: r.actors}})
}

func (m *testMeta) tell(r *testRun, message protocol.FromMeta) {
	for _, node := range r.nodes {
		m.conns[node].Send(message)
	}
}

func (m *testMeta) stop(name string) {
	m.tell(m.runs[name], protocol.FromMeta{Stop: &m.runs[name].id})
	delete(m.runs, name)
}

func (m *testMeta) assign(name string) {
	r := m.runs[name]
	for number, fragment := range m.job(name).Plan.Fragments {
		fragment.Root.Walk(func(leaf *plan.Node) {
			if leaf.Source == nil {
				return
			}
			relation := m.state.Catalog.Relation(leaf.Source.Relation)
			source := testkit.Must(registry.ExternalClients{}.OpenSource(m.env, new(env.Cancel), m.state.Catalog, relation))
			defer source.Close()
			splits, actors := testkit.Must(source.Splits()), r.actors[number]
			for actor, address := range actors {
				assignment := &protocol.Splits{Run: r.id, Node: leaf.ID, Actor: actor}
				for i := actor; i < len(splits); i += len(actors) {
					assignment.Splits = append(assignment.Splits, splits[i])
				}
				node, _, _ := strings.Cut(address, ":")
				m.conns[node].Send(protocol.FromMeta{Splits: assignment})
			}
		})
	}
}

// step takes the job through the next epoch in which it has work, or else through a new one.
func (m *testMeta) step(name, withholdFrom string) []string {
	r, job := m.runs[name], m.job(name)
	step := &protocol.Step{Run: r.id, Epoch: job.Start}
	if job.Backfill == nil {
		var due bool
		step.Epoch, due = m.state.NextDue(job, r.epoch)
		if !due {
			step.Epoch = m.state.Epoch + 1
			m.apply(state.Op{Cut: &state.Cut{Epoch: step.Epoch, Ticks: []catalog.ID{job.ID}}})
		}
		m.addChanges(step, job)
	}
	r.epoch = step.Epoch
	r.uncommitted = append(r.uncommitted, step.Epoch)
	for _, node := range r.nodes {
		send := func() { m.conns[node].Send(protocol.FromMeta{Step: step}) }
		if node == withholdFrom {
			m.withheld = append(m.withheld, send)
		} else {
			send()
		}
	}
	return []string{fmt.Sprint("epoch ", step.Epoch)}
}

func (m *testMeta) addChanges(step *protocol.Step, job *state.Job) {
	step.Log = true
	for _, write := range job.Writes {
		if write.Epoch == step.Epoch {
			step.Writes = append(step.Writes, write.Rows)
		}
	}
	for _, input := range job.Inputs {
		step.Changes = append(step.Changes, protocol.Changes{Relation: input, Parts: m.state.Job(input).Log.Parts(step.Epoch)})
	}
}

func (m *testMeta) release() {
	for _, send := range m.withheld {
		send()
	}
	m.withheld = nil
}

func (m *testMeta) commit(name string) []string {
	r := m.runs[name]
	commit := &state.Commit{Job: r.id.Job, Epoch: r.uncommitted[0]}
	r.uncommitted = r.uncommitted[1:]
	var writes []state.TableWrite
	var early []state.TableFlush
	backfill, behind := &state.Backfill{}, false
	for _, node := range r.nodes {
		report := r.reports[node][0]
		r.reports[node] = r.reports[node][1:]
		early = append(early, report.Early...)
		for _, flush := range report.Tables {
			commit.Tables = mergeFlush(commit.Tables, flush)
		}
		for _, part := range report.Log {
			commit.Log = append(commit.Log, part.Rows)
		}
		writes = append(writes, report.Written.Writes...)
		backfill.Remaining = append(backfill.Remaining, report.Remaining...)
		backfill.Progress = append(backfill.Progress, report.Read...)
		behind = behind || report.Behind
	}
	commit.Tables = append(early, commit.Tables...)
	if m.job(name).Backfill == nil {
		commit.Loading = behind
	} else if behind {
		commit.Backfill = backfill
	}
	m.apply(state.Op{Commit: commit})
	if len(writes) > 0 {
		m.logWrites(writes)
	}
	return []string{fmt.Sprint("checkpoint ", m.job(name).Checkpoint)}
}

func mergeFlush(flushes []state.TableFlush, flush state.TableFlush) []state.TableFlush {
	i := slices.IndexFunc(flushes, func(other state.TableFlush) bool { return other.Table == flush.Table })
	if i < 0 {
		return append(flushes, flush)
	}
	flushes[i].SSTs = slices.Concat(flushes[i].SSTs, flush.SSTs)
	return flushes
}

func (m *testMeta) rows(name string) (rows []string) {
	relation := m.schema.Named(name)
	format := rowstore.NewFormat(relation)
	scanner := format.Scan(rowstore.ScanOptions{
		Store: m.store, Tree: m.job(name).Tree(state.RelationTable), Epoch: storage.MaxEpoch,
		Columns: relation.Visible(), Spans: format.Spans(nil), ChunkRows: types.ChunkRows,
	})
	defer scanner.Close()
	for chunk := testkit.Must(scanner.Next()); chunk != nil; chunk = testkit.Must(scanner.Next()) {
		rows = append(rows, testkit.FormatRows(chunk)...)
	}
	slices.Sort(rows)
	return []string{strings.Join(rows, " ")}
}

// receive describes what the nodes have sent. Their actors race to ask for a step, so those
// requests are summed up in one line a node.
func (m *testMeta) receive() (lines []string) {
	for _, node := range slices.Sorted(maps.Keys(m.conns)) {
		var wanted uint64
		for _, message := range m.conns[node].Inbox.Drain() {
			switch {
			case message.StepDone != nil:
				lines = append(lines, node+": done: "+m.takeReport(node, message.StepDone))
			case message.Progress != nil:
				wanted = max(wanted, message.Progress.Checkpoint)
			case message.Failed != nil && message.Failed.Lasting != nil:
				lines = append(lines, fmt.Sprintf("%s: failed with %s: %s", node, message.Failed.Lasting.Code, message.Failed.Message))
			case message.Failed != nil:
				lines = append(lines, node+": failed: "+message.Failed.Message)
			}
		}
		if wanted > 0 {
			lines = append(lines, fmt.Sprintf("%s: wants a step for checkpoint %d", node, wanted))
		}
	}
	return lines
}

// takeReport keeps a report for its commit, and describes it.
func (m *testMeta) takeReport(node string, done *protocol.StepDone) string {
	job := m.state.Job(done.Run.Job)
	r := m.runs[m.state.Catalog.Relation(job.ID).Name]
	r.reports[node] = append(r.reports[node], done)

	var facts []string
	entries := map[string]int64{}
	for _, flush := range done.Early {
		for _, sst := range flush.SSTs {
			entries[tableName(job, flush.Table)+" early"] += sst.Entries
		}
	}
	for _, flush := range done.Tables {
		for _, sst := range flush.SSTs {
			entries[tableName(job, flush.Table)] += sst.Entries
		}
	}
	for _, table := range slices.Sorted(maps.Keys(entries)) {
		facts = append(facts, fmt.Sprintf("%d to %s", entries[table], table))
	}
	var logged, loaded []string
	for _, part := range done.Log {
		logged = append(logged, m.changesIn(part.Rows)...)
	}
	for _, write := range done.Written.Writes {
		loaded = append(loaded, m.changesIn(write.Rows)...)
	}
	if logged != nil {
		facts = append(facts, "log "+strings.Join(logged, " "))
	}
	if loaded != nil {
		facts = append(facts, "write "+strings.Join(loaded, " "))
	}
	var read, deferred int64
	for _, leaf := range done.Read {
		read += leaf.Done
		deferred += leaf.Total
	}
	if deferred > 0 {
		facts = append(facts, fmt.Sprint("deferred ", deferred))
	}
	if read > 0 {
		facts = append(facts, fmt.Sprint("read ", read))
	}
	if done.Errors != 0 {
		facts = append(facts, fmt.Sprintf("errors %+d", done.Errors))
	}
	if done.Behind {
		facts = append(facts, "behind")
	}
	if facts == nil {
		return "nothing"
	}
	return strings.Join(facts, "; ")
}

func (m *testMeta) changesIn(blob storage.Blob) (changes []string) {
	for data := testkit.Must(m.store.Read(blob)); len(data) > 0; {
		chunk, rest, err := types.DecodeChunk(data, nil)
		changes = append(changes, testkit.FormatChanges(testkit.Must(chunk, err))...)
		data = rest
	}
	return changes
}

// tableName calls a plan node's state table by its operator.
func tableName(job *state.Job, id state.TableID) string {
	name := map[state.TableID]string{state.RelationTable: "relation", state.ErrorTable: "errors", state.RejectedTable: "rejected"}[id]
	job.Plan.Walk(func(node *plan.Node) {
		if id >= state.NodeTable(node.ID, 0) && id < state.NodeTable(node.ID+1, 0) {
			name = node.Operator()
		}
	})
	return name
}
