package distributed

import (
	"strings"
	"testing"

	"github.com/freshet-db/freshet/db/catalog"
	"github.com/freshet-db/freshet/db/sql/plan"
	"github.com/freshet-db/freshet/db/testkit"
)

// operatorsOf lists a plan's operators from the root down, without those that only pick columns.
func operatorsOf(root *plan.Node) string {
	var names []string
	root.Walk(func(n *plan.Node) {
		if n.Project == nil {
			names = append(names, n.Operator())
		}
	})
	return strings.Join(names, " ")
}

// Each result has the frontend's part and then the stages, in order.
func TestWhereEachOperatorRuns(t *testing.T) {
	schema := testkit.NewSchema()
	schema.Declare("CREATE TABLE t (a int, b int)")
	for _, c := range []struct{ query, want string }{
		{"SELECT generate_series(1, a) FROM t WHERE b > 0", "Exchange; ProjectSet Filter Scan"},
		{"SELECT sum(b) FROM t", "Aggregate Exchange; Aggregate Scan"},
		{"SELECT a, sum(b) FROM t GROUP BY a", "Exchange; Aggregate Scan; Aggregate Exchange"},
		{"SELECT a, count(DISTINCT b) FROM t GROUP BY a", "Exchange; Scan; Aggregate Exchange"},
		{"SELECT * FROM t JOIN t u USING (a)", "Exchange; Scan; Scan; Join Exchange Exchange"},
		{"SELECT * FROM t, t u", "Join Exchange Exchange; Scan; Scan"},
		{"SELECT rank() OVER (PARTITION BY a ORDER BY b) FROM t", "Exchange; Scan; Window Exchange"},
		{"SELECT rank() OVER (ORDER BY b) FROM t", "Window Exchange; Scan"},
		{"SELECT a FROM t ORDER BY a LIMIT 3", "TopN Exchange; TopN Scan"},
		{"SELECT a FROM t ORDER BY a LIMIT 3 OFFSET 1", "TopN Exchange; Scan"},
		{"SELECT a FROM t ORDER BY a", "Sort Exchange; Scan"},
		{"SELECT a FROM t UNION ALL SELECT b FROM t", "Union Exchange Exchange; Scan; Scan"},
		{"WITH RECURSIVE r AS (SELECT a FROM t UNION SELECT a FROM r) SELECT a FROM r", "Recursive Scan WorkTable"},
	} {
		root, stages := Split(schema.Batch(c.query), func(catalog.ID) bool { return true })
		got := operatorsOf(root)
		for _, stage := range stages {
			got += "; " + operatorsOf(stage.Root)
		}
		if got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.query, got, c.want)
		}
	}
}
