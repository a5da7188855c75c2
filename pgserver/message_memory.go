package pgserver

import (
	"bytes"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/expr"
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/types"
)

// smallMessageBytes is the size up to which a message is part of what every connection takes.
const smallMessageBytes = 32 << 10

// A countedReader reserves the memory of a large message before any of it is read. The decoder shows the
// size by the buffer that it asks to have filled.
type countedReader struct {
	io.Reader
	held memory.Account
}

func (r *countedReader) Read(into []byte) (int, error) {
	if size := int64(len(into)); size > smallMessageBytes && size > r.held.Bytes() {
		if err := r.held.Resize(size, "a message from the client"); err != nil {
			return 0, err
		}
	}
	return r.Reader.Read(into)
}

// forget lets go of a message that has been handled. The decoder would keep it until the next of its kind.
func forget(message pgproto3.FrontendMessage) {
	switch m := message.(type) {
	case *pgproto3.Query:
		*m = pgproto3.Query{}
	case *pgproto3.Parse:
		*m = pgproto3.Parse{}
	case *pgproto3.Bind:
		*m = pgproto3.Bind{}
	case *pgproto3.CopyData:
		*m = pgproto3.CopyData{}
	case *pgproto3.FunctionCall:
		*m = pgproto3.FunctionCall{}
	}
}

// decodedBytes returns about what it takes to decode a parameter. The elements of an array are first unpacked.
func decodedBytes(t types.Type, data []byte, binary bool) int64 {
	const leastBinaryElementBytes = 8
	switch {
	case t.Kind != types.KindArray && t.Kind != types.KindJsonb:
		return int64(len(data))
	case binary && t.Kind == types.KindArray:
		return int64(2*len(data) + len(data)/leastBinaryElementBytes*expr.ValueScratchBytes/4)
	}
	return int64(2*len(data) + bytes.Count(data, []byte(","))*expr.ValueScratchBytes)
}
