package sim

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/sim/world"
)

const webhookKey = "open sesame"

// webhooks is the workload that posts pairs of rows, some with a wrong signature or a bad line.
type webhooks struct {
	*world.World
	// stored has the rows of the requests that were answered, and sent the pair of each that was valid.
	stored bag
	sent   []bag
	posted value
}

func (*webhooks) schema() []string {
	return []string{
		"CREATE SECRET hook_key WITH (backend = 'meta') AS '" + webhookKey + "'",
		"CREATE TABLE hooked (" + rowColumns + ") WITH (connector = 'webhook', is_batched = true) " +
			"VALIDATE SECRET hook_key AS secure_compare(headers->>'signature', encode(hmac(hook_key, payload, 'sha256'), 'hex'))",
	}
}

func (h *webhooks) activities() []activity {
	return []activity{{"sender", time.Second, h.post}, {"receiver", 3 * time.Second, h.verify}}
}

func (h *webhooks) post(c *client) error {
	h.posted += 2
	pair, key := bag{{h.posted, 1, 1}, {h.posted + 1, 1, 1}}, pick(h.World, webhookKey, webhookKey, webhookKey, "a guess")
	ending := pick(h.World, "", "\n", "\r\n", "\n{")
	body := fmt.Appendf(nil, `{"id": %v, "k": 1, "v": 1}`+"\n"+`{"id": %v, "k": 1, "v": 1}%s`, pair[0].id, pair[1].id, ending)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	valid := key == webhookKey && ending != "\n{"
	if valid {
		h.sent = append(h.sent, pair)
	}
	switch err := c.post(&frontend.WebhookRequest{
		Database: catalog.DefaultDatabase, Schema: catalog.DefaultSchema, Table: "hooked",
		Headers: map[string]string{"signature": fmt.Sprintf("%x", mac.Sum(nil))}, Body: body,
	}); {
	case err == nil && !valid:
		return acknowledgedSurvives.violated("%q was accepted under the key %q", body, key)
	case err == nil:
		h.stored = append(h.stored, pair...)
	case valid:
		return err
	}
	return nil
}

// post hands a request to any frontend, as its HTTP server would.
func (c *client) post(request *frontend.WebhookRequest) error {
	m := pick(c.World, c.cluster.withRole(node.Frontend)...)
	process, started := m.process.Get()
	if !m.up() || m.stopping || !started {
		return errNotSent
	}
	var answer env.Promise[error]
	var cancel env.Cancel
	m.node.Go("webhook", func() { answer.Set(process.Frontend.Webhook(&cancel, request)) })
	if env.WaitAny(c.driver, statementTimeout, &answer) == env.TimedOut {
		cancel.Fire(errNoAnswer)
		return errNoAnswer
	}
	err, _ := answer.Get()
	c.Logf("%s posts %q to %s: %v", c.name, request.Body, m.name, err)
	return err
}

func (h *webhooks) verify(c *client) error {
	stored := h.stored
	bags, err := c.readTogether("hooked")
	if err != nil {
		return err
	}
	if lost := stored.minus(bags[0]); len(lost) > 0 {
		return acknowledgedSurvives.violated("hooked lacks %v", lost)
	}
	rest := bags[0]
	for _, pair := range h.sent {
		if len(pair.minus(rest)) == 0 {
			rest = rest.minus(pair)
		}
	}
	if len(rest) > 0 {
		return acknowledgedSurvives.violated("hooked has %v: rows that were refused, repeated, or half of a request", rest)
	}
	return nil
}
