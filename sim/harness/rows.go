package harness

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/sim/model"
)

// ReadTogether reads relations or subqueries at one epoch, in one statement or one transaction.
func (c *Client) ReadTogether(froms ...string) ([]model.Multiset, error) {
	var selects []string
	for i, from := range froms {
		selects = append(selects, fmt.Sprintf("SELECT %d, id, k, v FROM %s", i, from))
	}
	if c.Linger == 0 && c.Sim.World.Chance(0.7) {
		selects = []string{strings.Join(selects, " UNION ALL ")}
	}
	answers, err := c.TransactOnSnapshot(selects...)
	if err != nil {
		return nil, err
	}
	reads := make([]model.Multiset, len(froms))
	for _, a := range answers {
		for _, text := range a.Rows {
			i := model.ParseValue(text[0])
			reads[i] = append(reads[i], model.Row{
				ID: model.ParseValue(text[1]),
				K:  model.ParseValue(text[2]),
				V:  model.ParseValue(text[3]),
			})
		}
	}
	return reads, nil
}
