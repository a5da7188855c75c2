package client

import (
	"github.com/freshet-db/freshet/db/batch/distributed"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/env"
)

// maxQueryTasks bounds the links of an exchange, which has one for each pair of tasks.
const maxQueryTasks = 16

// QueryTasks returns the address of a compute node for each task that a stage of a query should
// have. Nodes take turns, each up to its number of cores.
func (c *Cluster) QueryTasks(cancel *env.Cancel) (tasks []string, err error) {
	status, err := c.Status(cancel)
	for core := 0; err == nil && core < maxQueryTasks; core++ {
		for _, node := range status.Nodes {
			if node.Role == protocol.Compute && core < node.Cores && len(tasks) < maxQueryTasks {
				tasks = append(tasks, node.Address)
			}
		}
	}
	return tasks, err
}

// Distribute starts a query's stages.
func (c *Cluster) Distribute(request distributed.Request) (*distributed.Running, error) {
	return distributed.Start(c.env, c.follower.Endpoint(), request)
}
