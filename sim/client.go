package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// statementTimeout is how long a client waits for an answer before it hangs up.
const statementTimeout = 30 * time.Second

const acknowledgedProbe = "client: statement succeeded"

var (
	// errNotSent says that no frontend could be reached, so the statement had no effect.
	errNotSent = errors.New("no connection")
	// errNoAnswer says that the statement was sent, and may take effect at any later time.
	errNoAnswer = errors.New("no answer")
	// errDamageInjected excuses a report of damaged data.
	errDamageInjected = errors.New("after injected corruption")
)

// faultCodes are the SQLSTATEs with which a statement may fail because of a fault.
var faultCodes = []sqlerr.Code{
	sqlerr.SerializationFailure, sqlerr.StatementCompletionUnknown, sqlerr.IOError,
	sqlerr.QueryCanceled, sqlerr.AdminShutdown, sqlerr.CannotConnectNow, sqlerr.DiskFull,
}

func hasCode(err error, codes ...sqlerr.Code) bool {
	e, ok := errors.AsType[*sqlerr.Error](err)
	return ok && slices.Contains(codes, e.Code)
}

func causedByFault(err error) bool {
	return errors.Is(err, errNotSent) || errors.Is(err, errNoAnswer) || errors.Is(err, errDamageInjected) || hasCode(err, faultCodes...)
}

// inDoubt reports whether a change that failed with err may have taken effect, or may yet.
func inDoubt(err error) bool {
	return errors.Is(err, errNoAnswer) || hasCode(err, sqlerr.StatementCompletionUnknown)
}

// client is one user's connection, made anew to any frontend whenever it is lost.
type client struct {
	*simulation
	name string
	conn net.Conn
	wire *pgproto3.Frontend
	// lingers, unless 0, makes it read in transactions and rest up to that long between statements.
	lingers time.Duration
	timeout time.Duration
}

// answer is what a statement returned. NULL is the empty string.
type answer struct {
	rows  [][]string
	tag   string
	oids  []uint32
	nulls []position
	// status is that of the transaction afterwards.
	status byte
}

type position struct{ row, column int }

func (s *simulation) newClient(name string) *client {
	c := &client{simulation: s, name: name, timeout: statementTimeout}
	s.clients = append(s.clients, c)
	return c
}

func (c *client) connect() (err error) {
	if c.conn != nil {
		return nil
	}
	address := pick(c.World, c.cluster.withRole(node.Frontend)...).sqlAddress()
	c.conn, err = c.driver.Dial(address)
	if err == nil {
		c.wire = pgproto3.NewFrontend(c.conn, c.conn)
		_, err = c.exchange(&startup{user: catalog.RootUser})
	}
	// The tables are too small for a query to be distributed unless it is told to be.
	if err == nil && c.Chance(0.15) {
		_, err = c.exchange(&pgproto3.Query{String: "SET query_mode = distributed"})
	}
	if err != nil {
		c.disconnect()
		return fmt.Errorf("%w: %s", errNotSent, err.Error())
	}
	c.Logf("%s connects to %s", c.name, address)
	return nil
}

// startup is a StartupMessage whose parameters have a fixed order, where pgproto3 takes its map's.
type startup struct {
	pgproto3.StartupMessage
	user string
}

func (s *startup) Encode(dst []byte) ([]byte, error) {
	parameters := "user\x00" + s.user + "\x00database\x00" + catalog.DefaultDatabase + "\x00\x00"
	dst = binary.BigEndian.AppendUint32(dst, uint32(8+len(parameters)))
	dst = binary.BigEndian.AppendUint32(dst, pgproto3.ProtocolVersion30)
	return append(dst, parameters...), nil
}

func (c *client) disconnect() {
	if c.conn != nil {
		_ = c.conn.Close() // a simulated connection closes without fail
		c.conn = nil
	}
}

// query runs one statement, by either protocol.
func (c *client) query(sql string) (answer, error) {
	if err := c.connect(); err != nil {
		return answer{}, err
	}
	messages := []pgproto3.FrontendMessage{&pgproto3.Query{String: sql}}
	if c.Chance(0.2) {
		messages = []pgproto3.FrontendMessage{&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}}
	}
	return c.send(sql, messages...)
}

// send exchanges the messages of one statement, and puts that on the timeline.
func (c *client) send(sql string, messages ...pgproto3.FrontendMessage) (answer, error) {
	c.Logf("%s> %s", c.name, sql)
	a, err := c.exchange(messages...)
	if err != nil {
		c.Logf("%s< %v", c.name, err)
		return a, fmt.Errorf("%s: %w", sql, err)
	}
	c.Logf("%s< %s", c.name, a.tag)
	c.driver.Probe(acknowledgedProbe)
	return a, nil
}

// atomically runs statements as one transaction, and returns an answer for each.
// Its error is inDoubt only if the transaction may have committed.
func (c *client) atomically(statements ...string) ([]answer, error) {
	if len(statements) == 1 {
		a, err := c.query(statements[0])
		return []answer{a}, err
	}
	var answers []answer
	for _, sql := range slices.Concat([]string{"BEGIN"}, statements) {
		a, err := c.query(sql)
		if errors.Is(err, errNoAnswer) {
			err = fmt.Errorf("%w before COMMIT: %s", errNotSent, err.Error())
		}
		if err != nil {
			c.disconnect()
			return nil, err
		}
		answers = append(answers, a)
		env.WaitAny(c.driver, c.Between(0, max(c.lingers, pick(c.World, 0, 0, 0, 200*time.Millisecond))), &c.over)
	}
	_, err := c.query("COMMIT")
	return answers[1:], err
}

// exchange sends messages and reads until the server is ready again.
func (c *client) exchange(messages ...pgproto3.FrontendMessage) (a answer, failure error) {
	for _, message := range messages {
		c.wire.Send(message)
	}
	err := c.conn.SetDeadline(c.driver.Now().Add(c.timeout))
	if err == nil {
		err = c.wire.Flush()
	}
	for err == nil {
		var message pgproto3.BackendMessage
		message, err = c.wire.Receive()
		switch m := message.(type) {
		case *pgproto3.RowDescription:
			for _, field := range m.Fields {
				a.oids = append(a.oids, field.DataTypeOID)
			}
		case *pgproto3.DataRow:
			row := make([]string, len(m.Values))
			for i, value := range m.Values {
				row[i] = string(value)
				if value == nil {
					a.nulls = append(a.nulls, position{len(a.rows), i})
				}
			}
			a.rows = append(a.rows, row)
		case *pgproto3.CommandComplete:
			a.tag = string(m.CommandTag)
		case *pgproto3.ErrorResponse:
			failure = sqlerr.New(sqlerr.Code(m.Code), "%s", m.Message)
			if c.nemesis.corrupted && hasCode(failure, sqlerr.DataCorrupted) {
				failure = fmt.Errorf("%w, %w", failure, errDamageInjected)
			}
		case *pgproto3.ReadyForQuery:
			a.status = m.TxStatus
			return a, failure
		}
	}
	c.disconnect()
	return a, fmt.Errorf("%w: %w", errNoAnswer, err)
}
