package harness

import (
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/db/sqlerr"
)

// InvalidPassword is the SQLSTATE of a refused password.
const InvalidPassword sqlerr.Code = "28P01"

// LogIn connects to any frontend as the user that the client is named for.
func (c *Client) LogIn(password string) (err error) {
	c.Conn, err = c.Sim.Driver.Dial(c.Sim.Cluster.pick(node.Frontend).sqlAddress())
	if err == nil {
		c.Wire = pgproto3.NewFrontend(c.Conn, c.Conn)
		err = c.authenticate(password)
	}
	c.Sim.World.Logf("%s logs in with %s: %v", c.Name, password, err)
	if err == nil {
		return nil
	}
	c.Disconnect()
	if HasCode(err, InvalidPassword, sqlerr.InvalidAuthorization) {
		return err
	}
	return fmt.Errorf("%w: %s", ErrNotSent, err.Error())
}

// authenticate goes through SCRAM, with a nonce that the seed decides.
func (c *Client) authenticate(password string) error {
	prover, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		return err
	}
	proof := prover.WithNonceGenerator(func() string {
		return strconv.FormatUint(c.Sim.World.Rand.Uint64(), 36)
	}).NewConversation()
	c.Wire.Send(&startup{user: c.Name})
	for err = c.Conn.SetDeadline(c.Sim.Driver.Now().Add(StatementTimeout)); err == nil; {
		var message pgproto3.BackendMessage
		if err = c.Wire.Flush(); err == nil {
			message, err = c.Wire.Receive()
		}
		var reply string
		switch m := message.(type) {
		case *pgproto3.AuthenticationSASL:
			reply, err = proof.Step("")
			c.Wire.Send(&pgproto3.SASLInitialResponse{AuthMechanism: m.AuthMechanisms[0], Data: []byte(reply)})
		case *pgproto3.AuthenticationSASLContinue:
			reply, err = proof.Step(string(m.Data))
			c.Wire.Send(&pgproto3.SASLResponse{Data: []byte(reply)})
		case *pgproto3.ErrorResponse:
			return sqlerr.New(sqlerr.Code(m.Code), "%s", m.Message)
		case *pgproto3.ReadyForQuery:
			return nil
		}
	}
	return err
}
