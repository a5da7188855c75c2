package pgserver_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestStartup(t *testing.T) {
	s := start(t)
	for _, c := range [][3]string{
		{"alice", "dev", "28000"},
		{"root", "nowhere", "3D000"},
		{"root", "dev?nonsense=1", "42704"},
		{"root", "dev?options=-x", "42601"},
		{"root", "dev?max_protocol_version=3.2", "<nil>"},
	} {
		_, err := s.dial(c[0], c[1])
		equal(t, code(err), c[2])
	}
	c, err := s.dial("root", `dev?timezone=asia/tokyo&options=-c%20statement_timeout%3D5s%20--application-name%3Da%5C%20b`)
	check(t, err)
	equal(t, c.ask(`SELECT current_setting('statement_timeout'), current_setting('application_name')`), "5s|a b")
	c.do(`SET TIME ZONE 'Europe/Paris'`)
	equal(t, c.PgConn().ParameterStatus("TimeZone"), "Europe/Paris")
	c.do(`RESET ALL`)
	equal(t, c.PgConn().ParameterStatus("TimeZone"), "Asia/Tokyo")
}

func TestErrorPositionCountsCharacters(t *testing.T) {
	e, _ := errors.AsType[*pgconn.PgError](start(t).connect().try(`SELECT 'żółć', nothing`))
	equal(t, fmt.Sprint(e.Code, " ", e.Position), "42703 16")
}

func TestParametersRoundTrip(t *testing.T) {
	c := start(t).connect()
	for _, v := range [][2]string{
		{"bool", "t"}, {"int2", "-7"}, {"int4", "70000"}, {"int8", "5000000000"}, {"float4", "1.5"}, {"float8", "-Infinity"},
		{"numeric", "12345678901234567890.120"}, {"text", ""}, {"varchar", "żółć"}, {"bytea", `\x00ff`}, {"date", "1999-12-31"},
		{"time", "01:02:03.4"}, {"timestamp", "2001-02-03 04:05:06"}, {"timestamptz", "2001-02-03 04:05:06+00"},
		{"interval", "1 mon -2 days +03:00:00"}, {"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, {"jsonb", `{"a": [1, null]}`},
		{"int4[]", "{1,NULL}"}, {"regclass", "pg_class"},
	} {
		sql := "SELECT $1::" + v[0]
		asBinary := c.PgConn().ExecParams(c.ctx, sql, [][]byte{[]byte(v[1])}, nil, nil, []int16{1}).Read()
		check(t, asBinary.Err)
		asText := c.PgConn().ExecParams(c.ctx, sql, asBinary.Rows[0], nil, []int16{1}, nil).Read()
		check(t, asText.Err)
		equal(t, formatRow(asText.Rows[0]), v[1])
	}
	equal(t, c.ask(`SELECT $1::int IS NULL`, nil), "t")
}

// exchange sends messages and a Sync, and sums up the answers.
func (c *client) exchange(messages ...pgproto3.FrontendMessage) string {
	wire := c.PgConn().Frontend()
	for _, m := range append(messages, &pgproto3.Sync{}) {
		wire.Send(m)
	}
	check(c.t, wire.Flush())
	var seen []string
	for {
		answer, err := wire.Receive()
		check(c.t, err)
		switch m := answer.(type) {
		case *pgproto3.DataRow:
			seen = append(seen, formatRow(m.Values))
		case *pgproto3.CommandComplete:
			seen = append(seen, string(m.CommandTag))
		case *pgproto3.ErrorResponse:
			seen = append(seen, m.Code)
		case *pgproto3.ReadyForQuery:
			return strings.Join(append(seen, string(m.TxStatus)), ", ")
		case *pgproto3.ParseComplete, *pgproto3.BindComplete:
		default:
			seen = append(seen, strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
}

func TestPortals(t *testing.T) {
	c := start(t).connect()
	prepare := &pgproto3.Parse{Name: "s", Query: `SELECT generate_series(1, 3)`}
	bind := &pgproto3.Bind{PreparedStatement: "s", DestinationPortal: "p"}
	two := &pgproto3.Execute{Portal: "p", MaxRows: 2}
	equal(t, c.exchange(prepare, bind, two, two, two), "1, 2, PortalSuspended, 3, SELECT 1, SELECT 0, I")
	equal(t, c.exchange(two), "34000, I")
	equal(t, c.exchange(prepare, bind, two), "42P05, I")
	equal(t, c.exchange(&pgproto3.Parse{}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}), "NoData, EmptyQueryResponse, I")
	equal(t, c.exchange(&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{nil}}), "08P01, I")
	c.do(`BEGIN`)
	equal(t, c.exchange(bind, two), "1, 2, PortalSuspended, T")
	equal(t, c.exchange(two), "3, SELECT 1, T")
	equal(t, c.exchange(bind), "42P03, E")
	equal(t, c.exchange(two), "25P02, E")
}

func TestPipelineIsOneTransaction(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE t (n int NOT NULL)`)
	send := func(values ...any) error {
		var batch pgx.Batch
		for _, value := range values {
			batch.Queue(`INSERT INTO t VALUES ($1)`, value)
		}
		return c.SendBatch(c.ctx, &batch).Close()
	}
	equal(t, code(send(1, nil, 3)), "23502")
	check(t, send(4, 5))
	equal(t, c.ask(`SELECT n FROM t ORDER BY n`), "4;5")
}

func TestPreparedStatementFollowsTheCatalog(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE t AS SELECT 1 AS n; CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 2 AS n`)
	equal(t, c.ask(`SELECT * FROM t`), "1")
	c.do(`SET search_path = s`)
	equal(t, c.ask(`SELECT * FROM t`), "2")
	c.do(`ALTER TABLE t ADD COLUMN m int`)
	equal(t, code(c.QueryRow(c.ctx, `SELECT * FROM t`).Scan(nil)), "0A000")
	equal(t, c.ask(`SELECT * FROM t`), "2|NULL")
}

func TestCopy(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE t (n int, s text, d int DEFAULT 9, g int AS n * 2)`)
	copyIn := func(sql, data string) error {
		_, err := c.PgConn().CopyFrom(c.ctx, strings.NewReader(data), sql)
		return err
	}
	check(t, copyIn(`COPY t FROM STDIN`, "1\ta\\tb\t\\N\n"))
	check(t, copyIn(`COPY t (s, n) FROM STDIN (FORMAT csv, HEADER)`, "s,n\n\"x,\ny\",2\n"))
	equal(t, code(copyIn(`COPY t (n) FROM STDIN`, "7\nseven\n"+strings.Repeat("8\n", 100_000))), "22P02")
	copied, err := c.CopyFrom(c.ctx, pgx.Identifier{"t"}, []string{"n", "s"}, pgx.CopyFromSlice(5000, func(i int) ([]any, error) { return []any{i + 10, ""}, nil }))
	check(t, err)
	equal(t, copied, 5000)

	var out strings.Builder
	_, err = c.PgConn().CopyTo(c.ctx, &out, `COPY (SELECT * FROM t ORDER BY n LIMIT 3) TO STDOUT CSV HEADER`)
	check(t, err)
	equal(t, out.String(), "n,s,d,g\n1,a\tb,,2\n2,\"x,\ny\",9,4\n10,\"\",9,20\n")
	out.Reset()
	_, err = c.PgConn().CopyTo(c.ctx, &out, `COPY t TO STDOUT (FORMAT binary)`)
	check(t, err)
	check(t, copyIn(`COPY t FROM STDIN (FORMAT binary)`, out.String()))
	equal(t, c.ask(`SELECT count(*), count(DISTINCT (n, s, d, g)) FROM t`), "10004|5002")
}

func TestCopyOverwritesOnlyWithTheUpdatePrivilege(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE t (k int PRIMARY KEY, v text) ON CONFLICT OVERWRITE; CREATE USER ann; GRANT SELECT, INSERT ON t TO ann`)
	c.do(`SET ROLE ann`)
	copyIn := func(data string) error {
		_, err := c.PgConn().CopyFrom(c.ctx, strings.NewReader(data), `COPY t FROM STDIN CSV`)
		return err
	}
	check(t, copyIn("1,a\n2,b\n"))
	equal(t, code(copyIn("3,c\n1,x\n")), "23505")
	c.do(`RESET ROLE; GRANT UPDATE ON t TO ann; SET ROLE ann`)
	check(t, copyIn("2,y\n"))
	equal(t, c.ask(`SELECT * FROM t ORDER BY k`), "1|a;2|y")
}

// interrupted runs a statement, sending cancel requests until it ends.
func (c *client) interrupted(sql string) error {
	ended := make(chan error)
	go func() { ended <- c.try(sql) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(50 * time.Millisecond):
			check(c.t, c.PgConn().CancelRequest(c.ctx))
		}
	}
}

func TestCancel(t *testing.T) {
	c := start(t).connect()
	equal(t, code(c.interrupted(`SELECT pg_sleep(60)`)), "57014")
	equal(t, code(c.interrupted(`SELECT count(*) FROM generate_series(1, 1000000000000)`)), "57014")
	c.do(`SET statement_timeout = '20ms'`)
	equal(t, code(c.try(`SELECT pg_sleep(60)`)), "57014")
	equal(t, c.ask(`SHOW statement_timeout`), "20ms")
}

func TestInterruptedCreateLeavesNothing(t *testing.T) {
	s := start(t)
	c, watcher := s.connect(), s.connect()
	const create, exists = `CREATE MATERIALIZED VIEW slow AS SELECT pg_sleep(n) IS NULL AS x FROM t`, `SELECT count(*) FROM pg_class WHERE relname = 'slow'`
	c.do(`CREATE TABLE t AS SELECT 60 AS n`)
	equal(t, code(c.interrupted(create)), "57014")
	equal(t, watcher.ask(exists), "0")

	c.PgConn().Exec(c.ctx, create)
	watcher.eventually(exists, "1")
	equal(t, code(watcher.try(`SELECT * FROM slow`)), "55000")
	watcher.do(`CREATE TABLE other (n int)`)
	check(t, c.PgConn().Conn().Close())
	watcher.eventually(exists, "0")
}

func (c *client) lastWords() string {
	for {
		if _, err := c.PgConn().ReceiveMessage(c.ctx); err != nil {
			return code(err)
		}
	}
}

func TestConnectionsThatAreEnded(t *testing.T) {
	s := start(t)
	for want, bytes := range map[string][]byte{
		"54000": binary.BigEndian.AppendUint32([]byte{'Q'}, 1<<30),
		"08P01": {'?', 0, 0, 0, 4},
	} {
		c := s.connect()
		_, err := c.PgConn().Conn().Write(bytes)
		check(t, err)
		equal(t, c.lastWords(), want)
	}
	lazy := s.connect()
	lazy.do(`SET idle_in_transaction_session_timeout = 10; BEGIN`)
	equal(t, lazy.lastWords(), "25P03")

	idle, busy, deaf := s.connect(), s.connect(), s.connect()
	sleeping := busy.PgConn().Exec(s.ctx, `SELECT pg_sleep(60)`)
	deaf.PgConn().Exec(s.ctx, `SELECT repeat('x', 1000) FROM generate_series(1, 1000000000)`).NextResult()
	s.stop()
	equal(t, idle.lastWords(), "57P01")
	equal(t, code(sleeping.Close()), "57P01")
}
