package sim

import (
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const invalidPassword sqlerr.Code = "28P01"

// logIn connects to any frontend as the user that the client is named for.
func (c *client) logIn(password string) (err error) {
	c.conn, err = c.driver.Dial(pick(c.World, c.cluster.withRole(node.Frontend)...).sqlAddress())
	if err == nil {
		c.wire = pgproto3.NewFrontend(c.conn, c.conn)
		err = c.prove(password)
	}
	c.Logf("%s logs in with %s: %v", c.name, password, err)
	if err == nil {
		return nil
	}
	c.disconnect()
	if hasCode(err, invalidPassword, sqlerr.InvalidAuthorization) {
		return err
	}
	return fmt.Errorf("%w: %s", errNotSent, err.Error())
}

func (c *client) prove(password string) error {
	prover, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		return err
	}
	proof := prover.WithNonceGenerator(func() string { return strconv.FormatUint(c.Rand.Uint64(), 36) }).NewConversation()
	c.wire.Send(&startup{user: c.name})
	for err = c.conn.SetDeadline(c.driver.Now().Add(statementTimeout)); err == nil; {
		var message pgproto3.BackendMessage
		if err = c.wire.Flush(); err == nil {
			message, err = c.wire.Receive()
		}
		var reply string
		switch m := message.(type) {
		case *pgproto3.AuthenticationSASL:
			reply, err = proof.Step("")
			c.wire.Send(&pgproto3.SASLInitialResponse{AuthMechanism: m.AuthMechanisms[0], Data: []byte(reply)})
		case *pgproto3.AuthenticationSASLContinue:
			reply, err = proof.Step(string(m.Data))
			c.wire.Send(&pgproto3.SASLResponse{Data: []byte(reply)})
		case *pgproto3.ErrorResponse:
			return sqlerr.New(sqlerr.Code(m.Code), "%s", m.Message)
		case *pgproto3.ReadyForQuery:
			return nil
		}
	}
	return err
}
