package ingest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/testkit"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// TestTranscripts runs the files in testdata. Each drives the Intake of a job's first fragment, in
// virtual time, and shows all that it does to its actor and says to meta.
//
//	create                       declares the relations of the input's statements; the last is the job
//	open [chunk-rows=R] [checkpoint-bytes=B] [actor=I of=N]   starts a run from the last commit
//	produce split=S              adds the input's rows to a split of the source, a message each
//	assign [start=latest]        lists the splits to the intake
//	read                         reads until there is nothing more
//	step [watermark=T] [backlog] ends a checkpoint, after a transaction for each line of the input
//	commit                       commits the checkpoints that have ended
//	outage [over]                makes the source's reads fail, or work again
//	reset split=S offset=N       moves a split's offset, from the next run on
//	limit rows=N                 sets the job's rate limits
//	sleep ms=N                   lets time pass
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		store := storage.NewStore(storage.NewMemoryBucket(), storage.Options{CacheBytes: 1 << 20})
		defer store.Close()
		err := world.New(1, world.Options{}).Run(func(main *world.Node) error {
			s := &script{env: main, store: store, schema: testkit.NewSchema(), actor: &testActor{state: state.New()}, source: &testSource{}}
			datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
				s.actor.events = nil
				if err := s.command(t, d); err != nil {
					s.actor.note("error: %v", err)
				}
				return strings.Join(s.actor.events, "\n")
			})
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

type script struct {
	env    env.Env
	store  *storage.Store
	schema *testkit.Schema
	actor  *testActor
	source *testSource
	intake *Intake
	// ended is the newest checkpoint's progress.
	ended Progress
}

func (s *script) command(t *testing.T, d *datadriven.TestData) error {
	number := func(key string, otherwise int) int {
		d.MaybeScanArgs(t, key, &otherwise)
		return otherwise
	}
	text := func(key string) (value string) {
		d.MaybeScanArgs(t, key, &value)
		return value
	}
	switch d.Cmd {
	case "create":
		for statement := range strings.SplitSeq(d.Input, ";\n") {
			s.create(statement)
		}
	case "open":
		return s.open(Place{Index: number("actor", 0), Count: number("of", 1)}, number("chunk-rows", 1024), number("checkpoint-bytes", 1<<20))
	case "produce":
		s.source.produce(text("split"), strings.Split(d.Input, "\n"))
	case "assign":
		s.source.startsAtEnd = text("start") == "latest"
		s.intake.Assign(&protocol.Splits{Splits: testkit.Must(s.source.Splits())})
	case "read":
		return s.read()
	case "step":
		stage := state.PastBacklog
		if d.HasArg("backlog") {
			stage = state.InBacklog
		}
		return s.step(text("watermark"), stage, d.Input)
	case "commit":
		s.commit()
	case "outage":
		s.source.down = !d.HasArg("over")
	case "reset":
		s.alter(s.source.relation.ID, func(r *catalog.Relation) {
			changed := *r.Connector
			changed.Resets = map[string]catalog.OffsetReset{text("split"): {Number: 1, Offset: int64(number("offset", 0))}}
			r.Connector = &changed
		})
	case "limit":
		rows := number("rows", 0)
		s.alter(s.actor.job, func(r *catalog.Relation) { r.Job.SourceRate, r.Job.BackfillRate = &rows, &rows })
	case "sleep":
		s.env.Sleep(time.Duration(number("ms", 0)) * time.Millisecond)
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}
	return nil
}

func (s *script) create(sql string) {
	declared := s.schema.Declare(sql)
	alter := &state.Alter{Change: declared.Change}
	if declared.Job != nil {
		alter.Jobs = []state.JobSpec{{ID: declared.Relation.ID, Plan: declared.Job}}
		s.actor.job = declared.Relation.ID
	}
	if declared.Relation.Connector != nil {
		s.source.relation = declared.Relation
	}
	s.actor.state = s.actor.state.Apply(state.Op{Alter: alter})
}

func (s *script) alter(id catalog.ID, edit func(*catalog.Relation)) {
	current := s.actor.state.Catalog
	edited := *current.Relation(id)
	edit(&edited)
	change := &catalog.Change{Base: current.Version, Relations: []*catalog.Relation{&edited}}
	s.actor.state = s.actor.state.Apply(state.Op{Alter: &state.Alter{Change: change}})
}

func (s *script) open(place Place, chunkRows, checkpointBytes int) error {
	if s.intake != nil {
		s.intake.Close()
	}
	from := OriginOf(s.actor.state, s.actor.job)
	s.actor.restart()
	run := &Run{
		ID: protocol.Run{Job: s.actor.job}, Env: s.env, Store: s.store, Stop: new(env.Cancel), Tasks: new(env.Group), From: from,
		Send: s.noteSent, OpenSource: func(*catalog.Relation) (Source, error) { return s.source, nil },
		ChunkRows: chunkRows, CheckpointBytes: checkpointBytes,
		Throttles: NewThrottles(from.Plan, slices.Repeat([][]string{{"here"}}, len(from.Plan.Fragments)), "here"),
	}
	var leaves []*plan.Node
	from.Plan.Fragments[0].Root.Walk(func(node *plan.Node) {
		if len(node.Inputs) == 0 {
			leaves = append(leaves, node)
		}
	})
	s.intake = New(run, place, leaves, s.actor)
	return s.intake.Open()
}

func (s *script) noteSent(message protocol.ToMeta) {
	switch {
	case message.Progress != nil && (message.Progress.Urgent || message.Progress.Drained):
		s.actor.note("ask for a step at once")
	case message.Progress != nil:
		s.actor.note("ask for a step")
	default:
		for _, split := range message.Source.Splits {
			if split.Error != "" {
				s.actor.note("status of %s: %s", split.ID, split.Error)
			}
		}
	}
}

func (s *script) read() error {
	for {
		read, err := s.intake.Read()
		if err != nil {
			return err
		}
		if !read {
			break
		}
	}
	if s.intake.News() == nil {
		s.actor.note("no room before the next checkpoint")
	}
	if s.intake.reading.heldBack {
		s.actor.note("held back")
	}
	return nil
}

func (s *script) step(watermark string, stage state.SourceStage, transactions string) error {
	step := &protocol.Step{Epoch: state.Epoch(s.env.Now().UnixMicro())}
	if watermark != "" {
		told := testkit.ParseValue(types.Timestamp, watermark).Int
		step.Sources = []protocol.SourceTime{{Node: s.intake.leaves[0].ID, Watermark: told, Pace: math.MaxInt64, Stage: stage}}
	}
	upload := s.store.NewUpload("all of it stays inline")
	for changes := range strings.Lines(transactions) {
		chunk := testkit.ParseChanges(s.intake.run.Relation(), changes)
		step.Writes = append(step.Writes, upload.AddBytes(types.AppendChunk(nil, chunk)))
	}
	if err := s.intake.PushStep(step); err != nil {
		return err
	}
	if err := s.intake.Advance(step); err != nil {
		return err
	}
	s.ended = s.intake.EndCheckpoint()
	s.actor.checkpoint++
	for _, report := range s.ended.Sources {
		s.actor.note("report: highest %s, held at %s by %q", formatTime(report.Highest), formatTime(report.Held), report.HeldBy)
		if report.Disordered {
			s.actor.note("the backlog is out of order")
		}
	}
	if s.ended.Behind {
		s.actor.note("behind")
	}
	return nil
}

func (s *script) commit() {
	commit := &state.Commit{Job: s.actor.job}
	if s.actor.Job().Backfill == nil {
		commit.Loading = s.ended.Behind
	} else if s.ended.Behind {
		commit.Backfill = &state.Backfill{Remaining: s.ended.Remaining}
	}
	s.actor.state = s.actor.state.Apply(state.Op{Commit: commit})
	s.actor.committed = maps.Clone(s.actor.written)
}

func formatTime(micros int64) string {
	switch micros {
	case types.NoWatermark:
		return "the start of time"
	case math.MaxInt64:
		return "the end of time"
	}
	return testkit.FormatValue(types.Timestamp, types.IntDatum(micros))
}

func TestANodeGetsItsPartOfALimit(t *testing.T) {
	job := &plan.Job{Fragments: []*plan.Fragment{{Root: &plan.Node{Source: &plan.Source{}}}, {Root: &plan.Node{Scan: &plan.Scan{}}}}}
	throttles := NewThrottles(job, [][]string{{"a", "b"}, {"b", "b"}}, "a")
	got := fmt.Sprint(throttles.source.fraction, throttles.backfill.fraction)
	if got != "0.5 0.25" {
		t.Errorf("with 1 of 2 source actors and 1 of 4 in all, the fractions are %s", got)
	}
}
