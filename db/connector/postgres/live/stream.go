package live

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/connector"
)

// silenceLimit is how long a server may leave requests for its progress unanswered.
const silenceLimit = 2 * time.Minute

// stream implements connector.ChangeStream on version 1 of pgoutput, which sends a transaction only once it has committed.
type stream struct {
	session *session
	conn    *pgconn.PgConn
	tables  map[uint32]*streamedTable
	// truncated are the tables of a TRUNCATE that have yet to be announced.
	truncated     []uint32
	inTransaction bool
	confirmed     pglogrepl.LSN
	// silence is how long the reader has waited since the last message.
	silence time.Duration
}

// A streamedTable is what the server last said of a table's columns, before sending its changes.
type streamedTable struct {
	columns []string
	types   []uint32
}

func (s *stream) Close() { hangUp(s.conn) }

func (s *stream) Confirm(position uint64) error {
	s.confirmed = max(s.confirmed, pglogrepl.LSN(position))
	return s.session.explain(s.sendStatus(true))
}

func (s *stream) sendStatus(wantReply bool) error {
	if err := s.conn.Conn().SetWriteDeadline(time.Now().Add(silenceLimit)); err != nil {
		return err
	}
	return pglogrepl.SendStandbyStatusUpdate(s.session.ctx, s.conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: s.confirmed, ReplyRequested: wantReply})
}

// Next sets a deadline on the socket, which costs far less than a context for each message.
func (s *stream) Next(timeout time.Duration) (event *connector.Event, err error) {
	err = s.conn.Conn().SetReadDeadline(time.Now().Add(timeout))
	for err == nil && event == nil {
		if len(s.truncated) > 0 {
			event = &connector.Event{Kind: connector.Truncate, Table: s.truncated[0]}
			s.truncated = s.truncated[1:]
			break
		}
		var message pgproto3.BackendMessage
		message, err = s.conn.ReceiveMessage(context.Background())
		switch m := message.(type) {
		case *pgproto3.CopyData:
			s.silence = 0
			event, err = s.decode(m.Data)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = io.EOF
		}
	}
	s.silence += timeout
	if pgconn.Timeout(err) && s.silence < silenceLimit {
		return nil, nil
	}
	if err != nil {
		return nil, s.session.explain(err)
	}
	return event, nil
}

// decode returns nil for a message that is not an event.
func (s *stream) decode(data []byte) (*connector.Event, error) {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err == nil && alive.ReplyRequested {
			err = s.sendStatus(false)
		}
		if err != nil || s.inTransaction {
			return nil, err
		}
		return &connector.Event{Kind: connector.Progress, Position: uint64(alive.ServerWALEnd)}, nil
	}
	logged, err := pglogrepl.ParseXLogData(data[min(len(data), 1):])
	if err != nil || len(logged.WALData) == 0 {
		return nil, err
	}
	message, err := pglogrepl.Parse(logged.WALData)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.inTransaction = true
		return &connector.Event{Kind: connector.Begin, Position: uint64(m.FinalLSN), AtMicros: m.CommitTime.UnixMicro()}, nil
	case *pglogrepl.CommitMessage:
		s.inTransaction = false
		return &connector.Event{Kind: connector.Commit, Position: uint64(m.TransactionEndLSN)}, nil
	case *pglogrepl.RelationMessage:
		table := &streamedTable{}
		for _, column := range m.Columns {
			table.columns = append(table.columns, column.Name)
			table.types = append(table.types, column.DataType)
		}
		s.tables[m.RelationID] = table
	case *pglogrepl.InsertMessage:
		return s.change(connector.Insert, m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		return s.change(connector.Update, m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		return s.change(connector.Delete, m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		s.truncated = m.RelationIDs
	}
	return nil, err
}

func (s *stream) change(kind connector.EventKind, oid uint32, before, after *pglogrepl.TupleData) (*connector.Event, error) {
	table := s.tables[oid]
	if table == nil || !table.fits(before) || !table.fits(after) {
		return nil, errors.New("a change does not match the description of its table")
	}
	return &connector.Event{Kind: kind, Table: oid, Columns: table.columns, Old: table.values(before), New: table.values(after)}, nil
}

func (t *streamedTable) fits(tuple *pglogrepl.TupleData) bool {
	return tuple == nil || len(tuple.Columns) == len(t.columns)
}

func (t *streamedTable) values(tuple *pglogrepl.TupleData) []connector.Value {
	if tuple == nil {
		return nil
	}
	values := make([]connector.Value, len(tuple.Columns))
	for i, column := range tuple.Columns {
		values[i] = valueOf(t.types[i], column.Data)
		values[i].Unchanged = column.DataType == pglogrepl.TupleDataTypeToast
	}
	return values
}
