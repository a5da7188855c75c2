package pgserver

import (
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/sqlerr"
)

func copyFormats(columns int, binary bool) (overall byte, each []uint16) {
	if binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

// BeginCopyOut implements frontend.Client.
func (c *connection) BeginCopyOut(columns int, binary bool) {
	overall, each := copyFormats(columns, binary)
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
}

// CopyOut implements frontend.Client.
func (c *connection) CopyOut(row []byte) error {
	c.send(&pgproto3.CopyData{Data: row})
	return c.alive.Err()
}

// EndCopyOut implements frontend.Client.
func (c *connection) EndCopyOut() { c.send(&pgproto3.CopyDone{}) }

// CopyIn implements frontend.Client.
func (c *connection) CopyIn(cancel *env.Cancel, columns int, binary bool) io.Reader {
	overall, each := copyFormats(columns, binary)
	c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	c.flush()
	return &copyReader{conn: c, cancel: cancel}
}

// copyReader yields the bytes of CopyData messages, up to CopyDone.
type copyReader struct {
	conn   *connection
	cancel *env.Cancel
	unread []byte
	err    error
}

func (r *copyReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.unread, r.err = r.next()
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// next returns the data of the next message. A cancel request interrupts the wait for it.
func (r *copyReader) next() ([]byte, error) {
	r.conn.in.interrupt = r.cancel
	message, err := r.conn.receive()
	r.conn.in.interrupt = r.conn.alive
	if err != nil {
		return nil, err
	}
	switch m := message.(type) {
	case *pgproto3.CopyData:
		return m.Data, nil
	case *pgproto3.CopyDone:
		return nil, io.EOF
	case *pgproto3.CopyFail:
		return nil, sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed: %s", m.Message)
	case *pgproto3.Flush, *pgproto3.Sync:
		return nil, nil
	}
	err = sqlerr.New(sqlerr.ProtocolViolation, "unexpected message %T during COPY from stdin", message)
	r.conn.alive.Fire(err)
	return nil, err
}
