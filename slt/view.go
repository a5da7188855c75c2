package slt

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	viewName = "slt_query_as_view"
	// asView starts the description of an answer that came from the view, and not from its query.
	asView = "as a view: "
)

var queryStart = regexp.MustCompile(`(?i)^(\s|\(|--.*\n)*(select|with|values|table)\b`)

// isQuery reports whether the SQL is a single query.
func isQuery(sql string) bool {
	return queryStart.MatchString(sql) && !strings.Contains(strings.TrimRight(sql, "; \t\n"), ";")
}

// checkAsView requires a materialized view of a query to hold the rows of its answer, in any order.
// Every query of a SQLite file must pass. A RisingWave file also has queries that no view can hold.
func (s *session) checkAsView(conn *pgconn.PgConn, r Record, answer Answer) *Failure {
	lenient := s.dialect == risingWave
	inTransaction := conn.TxStatus() != 'I' // A view would not see the transaction's writes.
	if lenient && (!isQuery(r.SQL) || len(answer.OIDs) == 0 || inTransaction) {
		return nil
	}
	created := s.options.exec(conn, createView(r.SQL, len(answer.OIDs)))
	if lenient && (created.Code == featureNotSupported || created.Code == notReady) {
		return nil
	}
	if created.Err != nil {
		return viewError("create as a view", created)
	}
	held := s.options.exec(conn, "SELECT * FROM "+viewName)
	dropped := s.options.exec(conn, "DROP MATERIALIZED VIEW "+viewName)
	for _, step := range []Answer{held, dropped} {
		if lenient && step.Code == notReady { // The file has set background_ddl.
			return nil
		}
		if step.Err != nil {
			return viewError("read and drop as a view", step)
		}
	}
	expected := s.dialect.arrange(s.dialect.table(answer, r.Types), rowSort).lines()
	rows := s.dialect.arrange(s.dialect.table(held, r.Types), rowSort)
	if got, ok := s.dialect.compare(rows, expected); !ok {
		return &Failure{Reason: "the view differs from its query", Expected: expected, Got: got, answer: asView + describeRows(rows)}
	}
	return nil
}

// createView names the view's columns, since a query may give two of them one name.
func createView(query string, width int) string {
	columns := make([]string, width)
	for i := range columns {
		columns[i] = fmt.Sprint("c", i+1)
	}
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s (%s) AS %s", viewName, strings.Join(columns, ", "), query)
}

func viewError(step string, a Answer) *Failure {
	failure := &Failure{Reason: step + ": " + a.Err.Error()}
	if a.Code != "" {
		failure.answer = asView + describeError(a.Code)
	}
	return failure
}
