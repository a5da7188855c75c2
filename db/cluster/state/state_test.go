package state_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/storage"
)

// TestTranscripts applies the ops of each file in testdata. Each line of an `apply` is one op:
//
//	table NAME | view NAME INPUT... | subscribe NAME RELATION | drop NAME
//	write TABLE EPOCH | cut EPOCH [TICKED_JOB] | forget JOB EPOCH
//	commit JOB EPOCH [changed] [backfilling] [errors=N] [wake=EPOCH]
//	begin-replace VIEW INPUT... | replace VIEW EPOCH
//
// It prints each job afterwards, or the assertion that refused an op. `replay` skips the assertions.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		current := state.New()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "clean-from" {
				clean, ok := current.CleanFrom(statetest.ID(current, d.CmdArgs[0].Key), epochOf(t, d.CmdArgs[1].Key))
				if !ok {
					return "not yet"
				}
				return fmt.Sprint(clean)
			}
			for line := range strings.Lines(d.Input) {
				op := parseOp(t, current, strings.Fields(line))
				if refusal := check(current, op); refusal != nil && d.Cmd != "replay" {
					return fmt.Sprint("refused: ", refusal)
				}
				current = apply(t, current, op)
			}
			return describe(current)
		})
	})
}

func check(s *state.State, op state.Op) (refusal any) {
	defer func() { refusal = recover() }()
	op.Check(s)
	return nil
}

// apply also holds that the older state is untouched, and that a replay of the stored forms agrees.
func apply(t *testing.T, s *state.State, op state.Op) *state.State {
	before := codec.Encode(s)
	next := s.Apply(op)
	if !bytes.Equal(codec.Encode(s), before) {
		t.Fatal("the op changed the state that it was applied to")
	}
	replayed, err := codec.Decode[*state.State](before)
	if err == nil {
		replayed, err = replayed.Replay([][]byte{codec.Encode([]state.Op{op})}, s.Index)
	}
	if err != nil || !bytes.Equal(codec.Encode(replayed), codec.Encode(next)) {
		t.Fatalf("replaying the op gave another state: %v", err)
	}
	return next
}

func epochOf(t *testing.T, text string) state.Epoch { return state.Epoch(number(t, text)) }

func number(t *testing.T, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func parseOp(t *testing.T, s *state.State, words []string) state.Op {
	name, rest := words[1], words[2:]
	switch words[0] {
	case "table":
		return state.Op{Alter: statetest.CreateTable(s, name)}
	case "view":
		return state.Op{Alter: statetest.CreateView(s, name, rest...)}
	case "subscribe":
		return state.Op{Alter: statetest.Subscribe(s, name, catalog.Feed{Of: statetest.ID(s, rest[0])})}
	case "drop":
		return state.Op{Alter: statetest.Drop(s, name)}
	case "write":
		return state.Op{Transaction: &state.Transaction{Epoch: epochOf(t, rest[0]), Writes: statetest.Rows(s, name, "")}}
	case "cut":
		cut := &state.Cut{Epoch: epochOf(t, name)}
		for _, job := range rest {
			cut.Ticks = append(cut.Ticks, statetest.ID(s, job))
		}
		return state.Op{Cut: cut}
	case "forget":
		return state.Op{Forget: &state.Forget{Job: statetest.ID(s, name), Floor: epochOf(t, rest[0])}}
	case "commit":
		return state.Op{Commit: parseCommit(t, statetest.ID(s, name), rest)}
	case "begin-replace":
		return state.Op{Alter: statetest.ReplaceView(s, name, rest...)}
	case "replace":
		replacement := s.Catalog.Relation(statetest.ID(s, name+"_next")).Replacement
		return state.Op{Replace: &state.Replace{Replacement: *replacement, Epoch: epochOf(t, rest[0]), Log: []storage.Blob{statetest.Blob("")}}}
	}
	t.Fatalf("unknown op %q", words[0])
	return state.Op{}
}

func parseCommit(t *testing.T, job catalog.ID, words []string) *state.Commit {
	commit := &state.Commit{Job: job, Epoch: epochOf(t, words[0])}
	for _, word := range words[1:] {
		switch option, value, _ := strings.Cut(word, "="); option {
		case "changed":
			commit.Log = []storage.Blob{statetest.Blob("")}
			commit.Tables = []state.TableFlush{
				statetest.Flush(state.RelationTable, "", commit.Epoch),
				statetest.Flush(state.HistoryTable, "", commit.Epoch),
			}
		case "backfilling":
			commit.Backfill = &state.Backfill{}
		case "errors":
			commit.Errors = number(t, value)
		case "wake":
			commit.WakeAt = epochOf(t, value)
		default:
			t.Fatalf("unknown option %q", option)
		}
	}
	return commit
}

func describe(s *state.State) string {
	var out strings.Builder
	for _, job := range s.InputsFirst() {
		parts := []string{fmt.Sprintf("%s: epoch=%d frontier=%d", s.Catalog.Relation(job.ID).Name, job.Epoch, s.Frontiers().Of(job))}
		add := func(shown bool, format string, args ...any) {
			if shown {
				parts = append(parts, fmt.Sprintf(format, args...))
			}
		}
		var inputs []string
		for _, input := range job.Inputs {
			inputs = append(inputs, s.Catalog.Relation(input).Name)
		}
		var logged []state.Epoch
		for epoch, ok := job.Log.Next(0); ok; epoch, ok = job.Log.Next(epoch) {
			logged = append(logged, epoch)
		}
		due, hasWork := s.NextDue(job, job.Epoch)
		runs := job.Tree(state.RelationTable).Runs()
		add(inputs != nil, "reads=%v", inputs)
		add(job.Backfill != nil, "backfilling")
		add(hasWork, "due=%d", due)
		add(len(job.Writes) > 0, "writes=%d", len(job.Writes))
		add(runs > 0, "runs=%d", runs)
		add(logged != nil, "log=%v", logged)
		if job.History != nil {
			add(true, "history(floor=%d runs=%d)", job.History.Floor, job.Tree(state.HistoryTable).Runs())
		}
		out.WriteString(strings.Join(parts, " ") + "\n")
	}
	return out.String()
}
