package meta_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/cluster/statetest"
	"github.com/freshet-db/freshet/db/rpc"
)

// TestTranscripts plays each file in testdata against real meta nodes. The input of `do` has one
// action on each line:
//
//	META start | stop | kill
//	META pause DURATION                   freezes its process
//	META stall-bucket DURATION            holds back the bucket's replies to it
//	META cut-off OTHER_META DURATION
//	ROLE join META | leave                the role's name starts with frontend or compute
//	ROLE upload OBJECT
//	ROLE heartbeat [uploading] [ENTRY]    claims all its uploads, and holds the state of an entry
//	FRONTEND table NAME | view NAME INPUT | drop NAME | write TABLE | read
//	COMPUTE progress JOB                  asks for a step
//	COMPUTE report JOB [behind] [OBJECT]  finishes the oldest step
//	wait DURATION
//
// The output repeats each action, with what followed in the next 10 ms: first the log's entries and
// the deleted objects, then each role's messages. Compute nodes get entries too, which are left out.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		inCluster(t, func(c *cluster) {
			datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
				var out strings.Builder
				for line := range strings.Lines(d.Input) {
					words := strings.Fields(line)
					pause := 10 * time.Millisecond
					if words[0] == "wait" {
						pause = c.duration(words[1])
					} else {
						c.act(words[0], words[1], words[2:])
					}
					fmt.Fprintln(&out, ">", strings.Join(words, " "))
					for _, result := range c.pass(pause) {
						fmt.Fprintln(&out, " ", result)
					}
				}
				return out.String()
			})
		})
	})
}

func (c *cluster) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	c.must(err)
	return d
}

func (c *cluster) act(who, verb string, args []string) {
	switch verb {
	case "start":
		c.startMeta(who)
	case "stop":
		c.metas[who].stop.Fire(rpc.ErrClosed)
	case "kill":
		c.metas[who].process.Kill(0)
	case "pause":
		c.metas[who].process.Pause(c.duration(args[0]))
	case "stall-bucket":
		c.world.Bucket.Stall(who, c.duration(args[0]))
	case "cut-off":
		c.world.Network.Partition(who, args[0], c.duration(args[1]))
	case "join":
		c.must(c.join(who, protocol.Role(strings.TrimRight(who, "0123456789")), args[0]))
	default:
		c.actAs(c.role(who), verb, args)
	}
}

func (c *cluster) actAs(r *role, verb string, args []string) {
	alter := func(alter *state.Alter) { r.ask(protocol.Request{Alter: alter, Write: &protocol.Write{}}) }
	switch verb {
	case "leave":
		r.conn.Close()
	case "table":
		alter(statetest.CreateTable(c.state, args[0]))
	case "view":
		alter(statetest.CreateView(c.state, args[0], args[1:]...))
	case "drop":
		alter(statetest.Drop(c.state, args[0]))
	case "write":
		r.ask(protocol.Request{Write: &protocol.Write{Writes: statetest.Rows(c.state, args[0], "")}})
	case "read":
		r.ask(protocol.Request{})
	case "upload":
		c.objects[args[0]] = r.id.ObjectName(r.uploads)
		r.uploads++
		c.must(c.world.Bucket.Objects.Create(c.objects[args[0]], nil))
	case "heartbeat":
		r.conn.Send(protocol.ToMeta{Heartbeat: c.heartbeat(r, args)})
	case "progress":
		job := statetest.Job(c.state, args[0])
		r.conn.Send(protocol.ToMeta{Progress: &protocol.Progress{Run: r.runs[job.ID], Checkpoint: job.Checkpoint + 1, Urgent: true}})
	case "report":
		r.conn.Send(protocol.ToMeta{StepDone: c.report(r, statetest.ID(c.state, args[0]), args[1:])})
	default:
		c.t.Fatalf("unknown action %q", verb)
	}
}

func (c *cluster) heartbeat(r *role, options []string) *protocol.Heartbeat {
	beat := &protocol.Heartbeat{Index: c.state.Index, OldestEpoch: c.state.Epoch, NextUpload: r.uploads}
	for _, option := range options {
		if option == "uploading" {
			for n := range r.uploads {
				beat.Uploading = append(beat.Uploading, n)
			}
			continue
		}
		index, err := strconv.ParseUint(option, 10, 64)
		c.must(err)
		beat.Held = append(beat.Held, index)
	}
	return beat
}

func (c *cluster) report(r *role, job catalog.ID, options []string) *protocol.StepDone {
	epoch := r.steps[job][0]
	r.steps[job] = r.steps[job][1:]
	done := &protocol.StepDone{Run: r.runs[job]}
	if len(c.state.Dependants(job)) > 0 {
		done.Log = []protocol.LogPart{{Rows: statetest.Blob("")}}
	}
	for _, option := range options {
		if option == "behind" {
			done.Behind = true
		} else {
			done.Tables = append(done.Tables, statetest.Flush(state.RelationTable, c.objects[option], epoch))
		}
	}
	return done
}
