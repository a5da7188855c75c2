package compute

import (
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

// replayNext takes a repaired row in place of its rejection, if that is this feed's and is still
// there. A row that is refused again gets a new rejection.
func (f *sourceFeed) replayNext() (int, error) {
	a, repaired := f.actor, f.repaired[0]
	f.repaired = f.repaired[1:]
	stored, found, err := a.store.Get(a.host.hold.Rejected, repaired.Key, storage.MaxEpoch)
	if !found {
		return 1, err
	}
	row, err := codec.Decode[state.RejectedRow](stored)
	if err != nil || row.SourceID != f.relation.ID {
		return 1, err
	}
	a.env.Probe("compute.replayed")
	a.host.rejected.Delete(repaired.Key)
	m := row.Envelope
	m.Offset, m.Value = row.Offset, repaired.Payload
	s := &split{Split: connector.Split{ID: row.Split}, watermark: types.NoWatermark, reader: replayed{message: m}}
	decoder, err := f.source.Decoder(row.Split, f.reading)
	if err == nil {
		err = decoder.Add(&m)
	}
	if err != nil {
		f.reject(s, connector.Rejected{Message: m, Reason: f.source.Conceal(err).Error()})
		return 1 + len(m.Value), nil
	}
	return f.deliver(s, &connector.Batch{Chunk: decoder.Take()})
}

// replayed stands for the reader of a batch that has one message.
type replayed struct {
	connector.SplitReader
	message connector.Message
}

func (r replayed) Message(int) (connector.Message, error) { return r.message, nil }
