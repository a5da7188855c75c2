package workload

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/frontend/webhook"
	"github.com/freshet-db/freshet/sim/harness"
	"github.com/freshet-db/freshet/sim/model"
	"github.com/freshet-db/freshet/sim/promise"
	"github.com/freshet-db/freshet/sim/world"
)

// The webhooks workload posts pairs of rows, some with a wrong signature or a bad line. It checks that an
// acknowledged request survives, that an invalid one leaves nothing, and that none is stored twice or in part.

const webhookKey = "open sesame"

// webhooks has the requests that have been sent.
type webhooks struct {
	world *world.World
	// stored has the rows of the requests that were answered, and sent the pair of each that was valid.
	stored model.Multiset
	sent   []model.Multiset
	posted model.Value
}

func newWebhooks(sim *harness.Simulation) harness.Workload { return &webhooks{world: sim.World} }

func (*webhooks) Schema() []string {
	return []string{
		"CREATE SECRET hook_key WITH (backend = 'meta') AS '" + webhookKey + "'",
		"CREATE TABLE hooked (" + model.Columns + ") WITH (connector = 'webhook', is_batched = true) " +
			"VALIDATE SECRET hook_key AS secure_compare(headers->>'signature', encode(hmac(hook_key, payload, 'sha256'), 'hex'))",
	}
}

func (h *webhooks) Activities() []harness.Activity {
	return []harness.Activity{
		{Name: "sender", Pace: time.Second, Step: h.post},
		{Name: "receiver", Pace: 3 * time.Second, Step: h.Verify},
	}
}

func (h *webhooks) post(c *harness.Client) error {
	h.posted += 2
	pair := model.Multiset{{ID: h.posted, K: 1, V: 1}, {ID: h.posted + 1, K: 1, V: 1}}
	key := world.Pick(h.world, webhookKey, webhookKey, webhookKey, "a guess")
	ending := world.Pick(h.world, "", "\n", "\r\n", "\n{")
	body := fmt.Appendf(nil, `{"id": %v, "k": 1, "v": 1}`+"\n"+`{"id": %v, "k": 1, "v": 1}%s`, pair[0].ID, pair[1].ID, ending)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	valid := key == webhookKey && ending != "\n{"
	if valid {
		h.sent = append(h.sent, pair)
	}
	switch err := c.PostWebhook(&webhook.Request{
		Database: catalog.DefaultDatabase, Schema: catalog.DefaultSchema, Table: "hooked",
		Headers: map[string]string{"signature": fmt.Sprintf("%x", mac.Sum(nil))}, Body: body,
	}); {
	case err == nil && !valid:
		return promise.AcknowledgedSurvives.Violated("%q was accepted under the key %q", body, key)
	case err == nil:
		h.stored = append(h.stored, pair...)
	case valid:
		return err
	}
	return nil
}

func (h *webhooks) Verify(c *harness.Client) error {
	stored := h.stored
	reads, err := c.ReadTogether("hooked")
	if err != nil {
		return err
	}
	if lost := stored.Minus(reads[0]); len(lost) > 0 {
		return promise.AcknowledgedSurvives.Violated("hooked lacks %v", lost)
	}
	rest := reads[0]
	for _, pair := range h.sent {
		if len(pair.Minus(rest)) == 0 {
			rest = rest.Minus(pair)
		}
	}
	if len(rest) > 0 {
		return promise.AcknowledgedSurvives.Violated("hooked has %v: rows that were refused, repeated, or half of a request",
			rest)
	}
	return nil
}
