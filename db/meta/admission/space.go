package admission

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
)

const (
	// writeAmplification is the room that a byte of a write takes until it is compacted: in the
	// write itself, the table, its change log and a view.
	writeAmplification = 4
	spaceCheckInterval = 500 * time.Millisecond
)

// HasRoom reports whether work that adds some bytes to the store may begin. Work that has begun
// is finished within the disk's headroom.
func (g *Gate) HasRoom(bytes int64) bool {
	room := g.limits.RoomBytes()
	if short := room < 0; short != g.shortOfSpace {
		g.shortOfSpace = short
		if short {
			g.host.Record(protocol.StoreFailed, 0, "the store's disk is nearly full, so writes are refused and sources and backfills wait")
		} else {
			g.env.Log().Info("the store's disk has room again")
		}
	}
	if room < bytes {
		g.env.Probe("meta.no_room")
		g.host.Due(g.host.Now() + spaceCheckInterval) // look again then
	}
	return room >= bytes
}

// ShortOfSpace reports whether HasRoom last found the disk nearly full.
func (g *Gate) ShortOfSpace() bool { return g.shortOfSpace }

// hasRoomFor counts the tables' unapplied writes too, since they have been promised room.
func (g *Gate) hasRoomFor(writes []state.TableWrite) bool {
	var bytes int64
	var tables []catalog.ID
	for _, write := range writes {
		if job := g.host.Head().Job(write.Table); job != nil && !slices.Contains(tables, job.ID) {
			tables = append(tables, job.ID)
			bytes += job.WriteBytes
		}
		bytes += write.Rows.Size
	}
	return g.HasRoom(writeAmplification * bytes)
}
