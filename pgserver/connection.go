package pgserver

import (
	"errors"
	"io"
	"net"
	"runtime/debug"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/sqlerr"
)

var errIdleInTransaction = sqlerr.New("25P03", "terminating connection due to idle-in-transaction timeout")

// A connection is one client. It implements frontend.Client.
type connection struct {
	server *server
	socket net.Conn
	id     uint32
	// secret is the key that a cancel request must give.
	secret    []byte
	overLimit bool
	// writer is the socket, or TLS over it if encrypted.
	writer    io.Writer
	encrypted bool
	loggedIn  env.Latch
	// finished is set once the last message, such as a fatal error, has been sent.
	finished env.Latch
	// alive fires, with the reason, when the connection must end.
	alive *env.Cancel
	// request is the token of the message being handled, which a cancel request fires.
	request atomic.Pointer[env.Cancel]

	in      inbox
	counted countedReader
	decoder *pgproto3.Backend
	// ahead is a message that execute has looked ahead at, and that receive returns next.
	ahead pgproto3.FrontendMessage
	// out holds the messages that have not been flushed.
	out     []byte
	session *frontend.Session
	// text is the SQL that the position of an error refers to.
	text string
	// skipping is set from an error in the extended protocol until the next Sync.
	skipping bool
}

func newConnection(s *server, socket net.Conn) *connection {
	c := &connection{server: s, socket: socket, writer: socket, alive: s.closing.Child()}
	c.in = inbox{env: s.env, alive: c.alive, interrupt: c.alive, timeout: env.Forever}
	c.counted.Reader = &c.in
	c.decoder = pgproto3.NewBackend(&c.counted, nil)
	c.decoder.SetMaxBodyLen(maxLoginMessageBytes)
	return c
}

// serve is the session's task.
func (c *connection) serve() {
	defer c.server.forget(c)
	c.counted.held = c.server.frontend.Memory().Queries.Open()
	defer c.counted.held.Close()
	if err := c.converse(); !errors.Is(err, errGone) {
		c.sendError("FATAL", err)
		c.flush()
	}
	c.alive.Fire(errGone)
	c.finished.Set(struct{}{})
}

// converse runs the connection, and returns why it ended.
func (c *connection) converse() (err error) {
	defer func() {
		if r := recover(); r != nil {
			c.server.env.Log().Error("a connection panicked", "panic", r, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", r)
			c.out = nil
		}
	}()
	if err := c.start(); err != nil {
		return err
	}
	defer c.session.Close()
	c.loggedIn.Set(struct{}{})
	c.decoder.SetMaxBodyLen(maxMessageBytes)
	c.ready()
	for c.alive.Err() == nil {
		if message, err := c.receive(); err == nil {
			c.handle(message)
			forget(message)
		}
	}
	return c.alive.Err()
}

// receive returns the next message, which is valid until the next call. Any failure ends the connection,
// except that of a wait which was cancelled.
func (c *connection) receive() (pgproto3.FrontendMessage, error) {
	if message := c.ahead; message != nil {
		c.ahead = nil
		return message, nil
	}
	c.counted.held.Close()
	message, err := c.decoder.Receive()
	c.in.timeout = env.Forever
	if err != nil && !sqlerr.Is(err, sqlerr.QueryCanceled) {
		err = protocolError(err)
		c.alive.Fire(err)
	}
	return message, err
}

// protocolError gives a SQLSTATE to a failure to read a message.
func protocolError(err error) error {
	if known, ok := errors.AsType[*sqlerr.Error](err); ok {
		return known
	}
	if long, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "message of %d bytes exceeds the limit of %d",
			long.ActualBodyLen, long.MaxExpectedBodyLen).
			WithHint("Split the statement, or load the rows with COPY.")
	}
	return sqlerr.New(sqlerr.ProtocolViolation, "invalid message: %v", err)
}

// handle acts on one message, under a token of its own that a cancel request can fire.
func (c *connection) handle(message pgproto3.FrontendMessage) {
	cancel := c.alive.Child()
	c.request.Store(cancel)
	defer cancel.Release()
	defer c.request.Store(nil)
	switch message.(type) {
	case *pgproto3.Terminate:
		c.alive.Fire(errGone)
	case *pgproto3.Sync:
		c.skipping, c.text = false, ""
		c.report(c.session.Sync(cancel))
		c.ready()
	default:
		if !c.skipping {
			c.dispatch(cancel, message)
		}
	}
}

func (c *connection) dispatch(cancel *env.Cancel, message pgproto3.FrontendMessage) {
	var err error
	switch m := message.(type) {
	case *pgproto3.Query:
		c.report(c.query(cancel, m.String))
		c.text = ""
		c.ready()
	case *pgproto3.FunctionCall:
		c.report(sqlerr.Unsupported("the function call protocol"))
		c.ready()
	case *pgproto3.Parse:
		err = c.parse(cancel, m)
	case *pgproto3.Bind:
		err = c.bind(m)
	case *pgproto3.Describe:
		err = c.describe(m)
	case *pgproto3.Execute:
		err = c.execute(cancel, *m)
	case *pgproto3.Close:
		err = c.close(m)
	case *pgproto3.Flush:
		c.session.Answered()
		c.flush()
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		// The rest of a COPY that has already failed.
	default:
		c.alive.Fire(sqlerr.New(sqlerr.ProtocolViolation, "unexpected message %T", message))
	}
	if err != nil {
		c.skipping = true
		c.report(err)
		c.flush()
	}
}

// report sends an error, if any, and fails the transaction. A connection that is ending sends
// its own reason instead.
func (c *connection) report(err error) {
	if err != nil && c.alive.Err() == nil {
		c.session.Fail()
		c.sendError("ERROR", err)
	}
}

// ready tells the client that it may send the next query, and starts the idle timeout.
func (c *connection) ready() {
	if c.alive.Err() != nil {
		return
	}
	c.session.Answered()
	c.session.ShowIdle()
	c.sendParameters()
	c.send(&pgproto3.ReadyForQuery{TxStatus: byte(c.session.Status())})
	c.flush()
	c.in.timeout = c.session.IdleLimit()
	c.in.onTimeout = errIdleInTransaction
}

// query runs the statements of a simple query, stopping at the first that fails.
func (c *connection) query(cancel *env.Cancel, text string) error {
	c.text = text
	portals, err := c.session.Script(cancel, text)
	if err != nil {
		return err
	}
	for i, portal := range portals {
		if err := c.run(cancel, portal, frontend.Run{Last: i == len(portals)-1, Describe: true}); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) run(cancel *env.Cancel, portal *frontend.Portal, run frontend.Run) error {
	tag, suspended, err := c.session.Execute(cancel, portal, run)
	switch {
	case err != nil:
		return err
	case suspended:
		c.send(&pgproto3.PortalSuspended{})
	case tag == "":
		c.send(&pgproto3.EmptyQueryResponse{})
	default:
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return nil
}
