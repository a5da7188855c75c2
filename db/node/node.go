// Package node assembles roles into one process, real or simulated. It has no SQL listener: package
// pgserver/process adds that.
package node

import (
	"cmp"
	"crypto/tls"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshet-db/freshet/db/batch/distributed"
	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cdc"
	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/replica"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/compactor"
	"github.com/freshet-db/freshet/db/compute"
	"github.com/freshet-db/freshet/db/compute/ingest"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/registry"
	"github.com/freshet-db/freshet/db/deliver"
	"github.com/freshet-db/freshet/db/discovery"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/meta"
	"github.com/freshet-db/freshet/db/rpc"
	"github.com/freshet-db/freshet/db/transfer"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// Role is a part that a process can play.
type Role string

// The roles.
const (
	Meta      Role = "meta"
	Compute   Role = "compute"
	Frontend  Role = "frontend"
	Compactor Role = "compactor"
)

// AllRoles makes one process a whole cluster.
var AllRoles = []Role{Meta, Compute, Frontend, Compactor}

// Config describes a process. Sizes left at zero take their defaults.
type Config struct {
	Roles  []Role
	Bucket storage.Bucket
	// RemoteBucket says that a request takes far longer than its bytes do, as on an object store.
	RemoteBucket bool
	// Address is where the process listens for other roles. It may be empty if none will call it.
	Address string
	// Metas lists the meta nodes' addresses. With none, the process follows its own.
	Metas []string
	// Cores is how many actors of each adaptive fragment a compute node runs.
	Cores         int
	ResourceGroup string
	// WritePieceBytes, unless 0, is the size at which a transaction's rows spill, whatever the budget.
	WritePieceBytes int
	// MemoryBytes is the size of the memory.Budget that the roles share.
	MemoryBytes int64
	// Listen is the address that the system relations show, if that is not Address.
	Listen, Version string
	// ClusterKey, if set, admits other roles and encrypts the traffic with them.
	ClusterKey []byte
	// TLS and RootPassword are for a frontend's clients, and may be nil.
	TLS          *tls.Config
	RootPassword *catalog.Verifier
	// Usage reports what the process uses of its machine, for display only.
	Usage func() protocol.Usage
	// External is how every role reaches external systems and the key for secrets.
	External registry.ExternalClients

	ChunkRows int
	Store     storage.Options
	Meta      meta.Options
	Compute   compute.Options
}

// Node is a running process.
type Node struct {
	// Cluster is a frontend's handle, to give to frontend.New. It is nil without that role.
	Cluster *client.Cluster
	Memory  *memory.Budget
	// Failed is set if the process cannot go on, and should be stopped.
	Failed env.Promise[error]

	env       env.Env
	endpoint  *rpc.Endpoint
	bucket    *countedBucket
	store     *storage.Store
	meta      *meta.Node
	compute   *compute.Node
	following []*replica.Follower
	// marker is the name of the leader's marker object, once that has been found in this process's bucket.
	marker atomic.Pointer[string]
	// Followers stop before meta does, so that they do not go looking for another leader.
	followers, leader roleGroup
}

// A roleGroup is the tasks of some roles, which are stopped together.
type roleGroup struct {
	stop  env.Cancel
	tasks env.Group
}

// Start starts the roles. They find the meta leader in the background.
func Start(e env.Env, config Config) (*Node, error) {
	config.fillDefaults()
	identity := replica.Identity{Usage: config.Usage, Process: protocol.Process{
		Listen: config.Listen, Version: config.Version, ResourceGroup: config.ResourceGroup,
		Cores: config.Cores, MemoryBytes: config.MemoryBytes, StartedMicros: e.Now().UnixMicro(),
	}}
	endpoint, err := newEndpoint(e, config)
	if err != nil {
		return nil, err
	}
	bucket := &countedBucket{Bucket: config.Bucket}
	if config.RemoteBucket {
		config.Store.Tasks = storeTasks{e}
	}
	n := &Node{env: e, endpoint: endpoint, bucket: bucket, store: storage.NewStore(bucket, config.Store)}
	n.Memory = memory.NewBudget(config.MemoryBytes)
	config.Compute.Memory = n.Memory
	identity.CheckStore = n.checkStore
	metas := config.Metas
	if len(metas) == 0 {
		metas = []string{endpoint.Address()}
	}
	follower := func(role protocol.Role) *replica.Follower {
		f := replica.New(e, endpoint, metas, role, identity)
		n.following = append(n.following, f)
		return f
	}

	if slices.Contains(config.Roles, Meta) {
		n.meta = meta.New(e, endpoint, uncachingBucket{bucket, config.Store.Ranges}, identity, config.Meta)
		n.leader.run(e, Meta, func(stop *env.Cancel) {
			if err := n.meta.Run(stop); err != nil {
				n.Failed.Set(err)
			}
		})
	}
	if slices.Contains(config.Roles, Compute) {
		f := follower(protocol.Compute)
		n.compute = compute.New(e, endpoint, f, n.store, config.Compute)
		transfers := transfer.NewManager(e, f, n.store, transfer.Options{
			Sink:      deliver.Run,
			CDC:       cdc.Run,
			External:  config.External,
			ChunkRows: config.ChunkRows,

			CDCBatchBytes: int64(config.Compute.CheckpointBytes * config.Cores / 2),
			Metered:       config.Meta.Metered,
		})
		lister := discovery.New(e, f.Replica.Hold, sourceOpener(e, config.External), func(job *state.Job, node int) ([]connector.Split, error) {
			return ingest.StoredSplits(n.store, job, node)
		})
		distributed.Serve(e, endpoint, n.store, distributed.Options{
			Memory:    n.Memory.Queries,
			ChunkRows: config.ChunkRows,
		})
		n.followers.run(e, Compute, func(stop *env.Cancel) {
			n.compute.Run(stop, func(s *replica.Session) replica.Handler { return lister.Begin(s, transfers.Begin(s)) })
			lister.Wait()
			transfers.Wait()
		})
	}
	if slices.Contains(config.Roles, Compactor) {
		f := follower(protocol.Compactor)
		n.followers.run(e, Compactor, func(stop *env.Cancel) { compactor.Run(e, stop, f, n.store) })
	}
	if slices.Contains(config.Roles, Frontend) {
		var confirms func(*state.State) bool
		if n.meta != nil {
			confirms = n.meta.Confirms
		}
		n.Cluster = client.New(e, follower(protocol.Frontend), n.store, config.ChunkRows, confirms)
		n.followers.run(e, Frontend, n.Cluster.Run)
	}
	return n, nil
}

// sourceOpener lets a compute node open sources to list their splits.
func sourceOpener(e env.Env, outside registry.ExternalClients) discovery.Open {
	return func(cancel *env.Cancel, in *catalog.Catalog, r *catalog.Relation) (discovery.Source, time.Duration, error) {
		source, err := outside.OpenSource(e, cancel, in, r)
		if err != nil {
			return nil, 0, err
		}
		return source, source.PollInterval, nil
	}
}

func newEndpoint(e env.Env, config Config) (_ *rpc.Endpoint, err error) {
	if config.ClusterKey != nil {
		e, err = rpc.Secure(e, config.ClusterKey)
		if err != nil {
			return nil, err
		}
	}
	return rpc.NewEndpoint(e, config.Address)
}

// Stop ends the roles and waits for them. Sessions that use Cluster must have ended.
func (n *Node) Stop() {
	for _, c := range []*roleGroup{&n.followers, &n.leader} {
		c.stop.Fire(rpc.ErrClosed)
		c.tasks.Wait(n.env)
	}
	n.endpoint.Close()
	n.store.Close()
}

// Meta returns the process's meta role, or nil if it has none.
func (n *Node) Meta() *meta.Node { return n.meta }

// Store returns the process's view of the bucket. Stop closes it; whoever abandons a node without calling Stop
// must close it instead, since its cache is outside Go's heap.
func (n *Node) Store() *storage.Store { return n.store }

func (c *roleGroup) run(e env.Env, role Role, task func(stop *env.Cancel)) {
	c.tasks.Go(e, string(role), func() { task(&c.stop) })
}

func (c *Config) fillDefaults() {
	c.Cores = cmp.Or(c.Cores, 1)
	c.Listen = cmp.Or(c.Listen, c.Address)
	c.ResourceGroup = cmp.Or(c.ResourceGroup, catalog.DefaultResourceGroup)
	if c.Usage == nil {
		c.Usage = func() protocol.Usage { return protocol.Usage{} }
	}
	c.MemoryBytes = cmp.Or(c.MemoryBytes, memory.DefaultBytes)
	c.ChunkRows = cmp.Or(c.ChunkRows, types.ChunkRows)
	c.Store.CacheBytes = cmp.Or(c.Store.CacheBytes, memory.CacheBytes(c.MemoryBytes))
	c.Meta.SnapshotEntries = cmp.Or(c.Meta.SnapshotEntries, 4000)
	c.Meta.OverlapAfter = cmp.Or(c.Meta.OverlapAfter, 8*time.Millisecond) // longer than a disk takes
	c.Meta.BacklogBytes = cmp.Or(c.Meta.BacklogBytes, 64<<20)
	c.Compute.StateBytes = cmp.Or(c.Compute.StateBytes, c.MemoryBytes/2)
	c.Compute.UnflushedBytes = cmp.Or(c.Compute.UnflushedBytes, c.MemoryBytes/6)
	c.Compute.CheckpointBytes = cmp.Or(c.Compute.CheckpointBytes, int(c.MemoryBytes/32)/c.Cores)
	c.Compute.ChunkRows = c.ChunkRows
	c.Compute.External = c.External
}
