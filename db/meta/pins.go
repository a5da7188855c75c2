package meta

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

// notePins takes in a listing, and returns the pins that have outlived their holders.
func (l *leader) notePins(names []string) (expired []string) {
	c := &l.collector
	known := c.pins
	c.pins = nil
	for _, name := range names {
		index, ok := protocol.ParsePinName(name)
		if !ok {
			continue
		}
		p := pin{name: name, index: index, seenAt: l.now}
		if i := slices.IndexFunc(known, func(other pin) bool { return other.name == name }); i >= 0 {
			p = known[i]
		}
		c.pins, c.settled = append(c.pins, p), false
		if l.now > p.seenAt+protocol.PinLifetime {
			l.env.Probe("meta.pin_expired")
			expired = append(expired, name)
		}
	}
	return expired
}
