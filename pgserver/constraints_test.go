package pgserver_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// subject returns an error's SQLSTATE and the fields that name what it is about.
func subject(err error) string {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return "no error of the server's"
	}
	return strings.Join([]string{e.Code, e.SchemaName, e.TableName, e.ColumnName, e.ConstraintName}, "|")
}

func TestViolationsNameTheirSubject(t *testing.T) {
	c := start(t).connect()
	c.do(`CREATE TABLE t (k int PRIMARY KEY, v text)`)
	copyIn := func(data string) error {
		_, err := c.PgConn().CopyFrom(c.ctx, strings.NewReader(data), `COPY t FROM STDIN CSV`)
		return err
	}
	check(t, copyIn("1,a\n"))
	equal(t, subject(c.try(`INSERT INTO t VALUES (1, 'b')`)), "23505|public|t||t_pkey")
	equal(t, subject(c.try(`INSERT INTO t VALUES (NULL, 'b')`)), "23502|public|t|k|")
	equal(t, subject(copyIn("2,b\n1,c\n")), "23505|public|t||t_pkey")
	equal(t, subject(copyIn("2,b\n2,c\n")), "23505|public|t||t_pkey")
	equal(t, subject(copyIn(",b\n")), "23502|public|t|k|")
	equal(t, c.ask(`SELECT * FROM t`), "1|a")
}
