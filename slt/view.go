package slt

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const viewName = "slt_query_as_view"

var queryStart = regexp.MustCompile(`(?i)^(\s|\(|--.*\n)*(select|with|values|table)\b`)

// isQuery reports whether the SQL is a lone query.
func isQuery(sql string) bool {
	return queryStart.MatchString(sql) && !strings.Contains(strings.TrimRight(sql, "; \t\n"), ";")
}

// checkAsView requires a materialized view of a query to hold the query's rows, in any order.
func (s *session) checkAsView(conn *pgconn.PgConn, r Record, width int, rows table) *Failure {
	// A view would not see the writes of an open transaction.
	if s.dialect == risingWave && (!isQuery(r.SQL) || width == 0 || conn.TxStatus() != 'I') {
		return nil
	}
	columns := make([]string, width)
	for i := range columns {
		columns[i] = fmt.Sprint("c", i+1)
	}
	_, err := s.exec(conn, fmt.Sprintf("CREATE MATERIALIZED VIEW %s (%s) AS %s", viewName, strings.Join(columns, ", "), r.SQL))
	if code := sqlState(err); s.dialect == risingWave && (code == featureNotSupported || code == notReady) {
		return nil
	}
	if err != nil {
		return &Failure{Reason: "create as a view: " + err.Error()}
	}
	held, err := s.exec(conn, "SELECT * FROM "+viewName)
	_, dropErr := s.exec(conn, "DROP MATERIALIZED VIEW "+viewName)
	if err == nil {
		err = dropErr
	}
	if s.dialect == risingWave && sqlState(err) == notReady { // the file has set background_ddl
		return nil
	}
	if err != nil {
		return &Failure{Reason: "read and drop as a view: " + err.Error()}
	}
	expected := s.dialect.arrange(rows, rowSort).lines()
	if got, ok := s.dialect.compare(s.dialect.arrange(s.dialect.table(held, r.Types), rowSort), expected); !ok {
		return &Failure{Reason: "the view differs from its query", Expected: expected, Got: got}
	}
	return nil
}
