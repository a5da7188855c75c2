package upkeep

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/cluster/protocol"
)

// A pin is an object by which a backup asks the collector to spare the state of one log entry.
type pin struct {
	name   string
	index  uint64
	seenAt time.Duration
}

// notePins takes in a listing of the pins, and returns those that have outlived their holders.
// A live backup replaces its pin by one with a new name well within protocol.PinLifetime.
func (c *Collector) notePins(names []string) (expired []string) {
	now := c.host.Now()
	known := c.pins
	c.pins = nil
	for _, name := range names {
		index, ok := protocol.ParsePinName(name)
		if !ok {
			continue
		}
		p := pin{name: name, index: index, seenAt: now}
		if i := slices.IndexFunc(known, func(other pin) bool { return other.name == name }); i >= 0 {
			p = known[i]
		}
		c.pins = append(c.pins, p)
		c.settled = false
		if now > p.seenAt+protocol.PinLifetime {
			c.env.Probe("meta.pin_expired")
			expired = append(expired, name)
		}
	}
	return expired
}
