package compute

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/testkit"
	"github.com/freshet-db/freshet/sim/world"
	"github.com/freshet-db/freshet/storage"
)

// settleTime is virtual, and long enough for the nodes to do all that they can.
const settleTime = 300 * time.Millisecond

// TestTranscripts runs the files in testdata. Each has real compute nodes in a simulated world,
// and plays meta by hand. After a command the nodes run until they have nothing left to do, and
// the output ends with what they sent to meta.
//
//	node name=N [chunk-rows=R] [checkpoint-bytes=B] [state-bytes=B]   starts a compute node
//	create                            declares the relations of the input's statements
//	write table=T                     logs the input's changes as an epoch of their own
//	append file=F                     adds the input's lines to a file
//	start job=J on=(N,...)            starts a run, with an actor of each fragment on each node named
//	start job=J fragments=(N,...)     starts a run, with the one actor of each fragment on the node named
//	assign job=J                      lists a source's splits, and gives them to its actors in turn
//	step job=J [withhold=N]           sends the next step, or keeps it from one node
//	release                           sends the steps that were withheld
//	commit job=J                      commits the oldest step, which every node must have reported
//	stop job=J                        ends the run, and forgets what it has not committed
//	rows job=J                        shows the relation as of its last commit
//	links                             shows each exchange link's credits
//	disk full|free                    fills the store's disk, or empties it
//	probe name=P                      says whether a probe has been reached
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := world.New(1, world.Options{})
		c := &testCluster{world: w, nodes: map[string]*Node{}}
		err := w.Run(func(main *world.Node) error {
			c.meta = newTestMeta(main, c.newStore(main))
			datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
				lines := c.command(t, d)
				main.Sleep(settleTime)
				return strings.Join(append(lines, c.meta.receive()...), "\n")
			})
			return nil
		})
		for _, store := range c.stores {
			store.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

type testCluster struct {
	world  *world.World
	meta   *testMeta
	nodes  map[string]*Node
	names  []string
	stores []*storage.Store
}

// newStore keeps nothing inline, so that every upload reaches the bucket.
func (c *testCluster) newStore(n *world.Node) *storage.Store {
	c.stores = append(c.stores, storage.NewStore(n.Bucket(), storage.Options{CacheBytes: 1 << 20, InlineBytes: 1}))
	return c.stores[len(c.stores)-1]
}

func (c *testCluster) command(t *testing.T, d *datadriven.TestData) []string {
	values := func(key string) []string {
		arg, _ := d.Arg(key)
		return arg.Vals
	}
	value := func(key string) string { return strings.Join(values(key), "") }
	switch d.Cmd {
	case "node":
		options := Options{ChunkRows: 1024, CheckpointBytes: 1 << 20, StateBytes: 1 << 30, UnflushedBytes: 1 << 30}
		d.MaybeScanArgs(t, "chunk-rows", &options.ChunkRows)
		d.MaybeScanArgs(t, "checkpoint-bytes", &options.CheckpointBytes)
		d.MaybeScanArgs(t, "state-bytes", &options.StateBytes)
		d.MaybeScanArgs(t, "unflushed-bytes", &options.UnflushedBytes)
		c.startNode(value("name"), options)
	case "create":
		for statement := range strings.SplitSeq(d.Input, ";\n") {
			c.meta.create(statement)
		}
	case "write":
		c.meta.write(value("table"), d.Input)
	case "append":
		c.world.Files.Append(value("file"), []byte(d.Input+"\n"))
	case "start":
		c.meta.start(value("job"), values("on"), values("fragments"))
	case "assign":
		c.meta.assign(value("job"))
	case "step":
		return c.meta.step(value("job"), value("withhold"))
	case "release":
		c.meta.release()
	case "commit":
		return c.meta.commit(value("job"))
	case "stop":
		c.meta.stop(value("job"))
	case "rows":
		return c.meta.rows(value("job"))
	case "links":
		return c.links()
	case "disk":
		c.world.Bucket.Space = storage.Unlimited
		if d.HasArg("full") {
			c.world.Bucket.Space.FreeBytes = 0
		}
	case "probe":
		return []string{fmt.Sprint("reached: ", c.world.Probes()[value("name")] > 0)}
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}
	return nil
}

func (c *testCluster) startNode(name string, options Options) {
	e := c.world.NewNode(name)
	c.names = append(c.names, name)
	e.Go("main", func() {
		endpoint := testkit.Must(rpc.NewEndpoint(e, addressOf(name)))
		identity := replica.Identity{Usage: func() protocol.Usage { return protocol.Usage{} }}
		follower := replica.New(e, endpoint, []string{metaAddress}, protocol.Compute, identity)
		c.nodes[name] = New(e, endpoint, follower, c.newStore(e), options)
		c.nodes[name].Run(new(env.Cancel), func(*replica.Session) replica.Handler { return noGuest{} })
	})
}

type noGuest struct{}

func (noGuest) Handle(message protocol.FromMeta) { panic(fmt.Sprintf("no actor took %+v", message)) }
func (noGuest) End()                             {}

// links looks into the actors, which is safe because only one task of a world runs at a time.
func (c *testCluster) links() (lines []string) {
	activityNames := [activities]string{idle: "idle", busy: "busy", blocked: "blocked"}
	for _, name := range c.names {
		for _, r := range c.nodes[name].sortedRuns() {
			for _, a := range r.actors {
				who := fmt.Sprintf("%s: fragment %d is %s", name, a.place.Fragment, activityNames[a.meter.doing])
				for _, out := range a.outputs {
					for _, link := range out.links {
						lines = append(lines, fmt.Sprintf("%s, with %d credits", who, link.credits+waiting(&link.conn.Inbox)))
					}
				}
				for _, link := range a.inputs.links {
					lines = append(lines, fmt.Sprintf("%s, with %d frames waiting", who, waiting(&link.conn.Inbox)))
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// waiting counts what is in a mailbox, and leaves it there.
func waiting[T any](m *env.Mailbox[T]) int {
	items := m.Drain()
	for _, item := range items {
		m.Put(item)
	}
	return len(items)
}
