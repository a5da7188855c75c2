package pgserver

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/frontend"
	"github.com/freshet-db/freshet/db/frontend/result"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

// This file has the messages of the extended query protocol: Parse, Bind, Describe, Execute and Close.

func (c *connection) parse(cancel *env.Cancel, m *pgproto3.Parse) error {
	c.text = m.Query
	declared := make([]types.Type, len(m.ParameterOIDs))
	for i, oid := range m.ParameterOIDs {
		if oid == 0 {
			continue
		}
		t, known, err := c.session.ParameterType(cancel, oid)
		if err != nil {
			return err
		}
		declared[i] = t
		if !known {
			return sqlerr.Unsupported("the type with OID %d, of parameter $%d,", oid, i+1)
		}
	}
	if err := c.session.Prepare(cancel, m.Name, m.Query, declared); err != nil {
		return err
	}
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *connection) bind(m *pgproto3.Bind) error {
	c.text = ""
	statement, err := c.session.Statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	params, err := c.decodeParams(m, statement.Params)
	if err != nil {
		return err
	}
	binary, err := formats(m.ResultFormatCodes, len(statement.Columns), "result")
	if err != nil {
		return err
	}
	if err := c.session.Bind(m.DestinationPortal, statement, params, binary); err != nil {
		return err
	}
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *connection) decodeParams(m *pgproto3.Bind, wanted []types.Type) ([]types.Datum, error) {
	if len(m.Parameters) != len(wanted) {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "bind message supplies %d parameters, but prepared statement %q requires %d",
			len(m.Parameters), m.PreparedStatement, len(wanted))
	}
	binary, err := formats(m.ParameterFormatCodes, len(wanted), "parameter")
	if err != nil {
		return nil, err
	}
	params := make([]types.Datum, len(wanted))
	defer c.counted.held.Count(c.counted.held.Bytes())
	for i, data := range m.Parameters {
		if len(data) > smallMessageBytes {
			if err := c.counted.held.Reserve(decodedBytes(wanted[i], data, binary.At(i)), "a parameter"); err != nil {
				return nil, err
			}
		}
		// The value outlives the message's buffer.
		params[i], err = c.session.Decode(c.request.Load(), wanted[i], slices.Clone(data), binary.At(i))
		if err != nil {
			return nil, err
		}
	}
	return params, nil
}

// formats reads a list of format codes, which has none, one for all the values, or one for each.
func formats(codes []int16, values int, what string) (result.Formats, error) {
	if len(codes) > 1 && len(codes) != values {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "bind message has %d %s formats for %d values", len(codes), what, values)
	}
	binary := make(result.Formats, len(codes))
	for i, code := range codes {
		if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "unsupported format code: %d", code)
		}
		binary[i] = code == pgproto3.BinaryFormat
	}
	return binary, nil
}

func (c *connection) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		statement, err := c.session.Statement(m.Name)
		if err != nil {
			return err
		}
		oids := make([]uint32, len(statement.Params))
		for i, t := range statement.Params {
			oids[i] = t.OID()
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
		c.Describe(statement.Columns, nil)
	case 'P':
		portal, err := c.session.Portal(m.Name)
		if err != nil {
			return err
		}
		c.Describe(portal.Statement.Columns, portal.Binary)
	default:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid DESCRIBE message subtype %d", m.ObjectType)
	}
	return nil
}

// execute runs a portal, after looking at the next message. If that is Sync, the statement is the last of its
// implicit transaction. If it is also the first, the session can retry it after a conflict. Waiting for the
// next message is safe, since a client is owed no answer before it sends Sync or Flush.
func (c *connection) execute(cancel *env.Cancel, m pgproto3.Execute) error {
	portal, err := c.session.Portal(m.Portal)
	if err != nil {
		return err
	}
	c.text = portal.Statement.Source
	if !portal.Statement.IsCopy() {
		c.ahead, err = c.receive()
		if err != nil {
			return err
		}
	}
	_, last := c.ahead.(*pgproto3.Sync)
	return c.run(cancel, portal, frontend.Run{MaxRows: int64(max(int32(m.MaxRows), 0)), Last: last})
}

func (c *connection) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.session.CloseStatement(m.Name)
	case 'P':
		c.session.ClosePortal(m.Name)
	default:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid CLOSE message subtype %d", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}
