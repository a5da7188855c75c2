package harness

import (
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend/webhook"
	"github.com/freshet-db/freshet/db/node"
)

// PostWebhook hands a request to any frontend, as its HTTP server would.
func (c *Client) PostWebhook(request *webhook.Request) error {
	m := c.Sim.Cluster.pick(node.Frontend)
	process, started := m.Running()
	if !m.Up() || m.stopping || !started {
		return ErrNotSent
	}
	var answer env.Promise[error]
	var cancel env.Cancel
	m.Node.Go("webhook", func() { answer.Set(process.Webhooks.Receive(&cancel, request)) })
	if env.WaitAny(c.Sim.Driver, StatementTimeout, &answer) == env.TimedOut {
		cancel.Fire(errNoAnswer)
		return errNoAnswer
	}
	err, _ := answer.Get()
	c.Sim.World.Logf("%s posts %q to %s: %v", c.Name, request.Body, m.Name, err)
	return err
}
