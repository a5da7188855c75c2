package pgserver_test

import (
	"strings"
	"testing"
)

func TestPlansShowNothingOfTheRowsThatAViewHides(t *testing.T) {
	s := start(t)
	root := s.connect()
	root.do(`CREATE USER ann; GRANT CREATE ON SCHEMA public TO ann;
		CREATE TABLE pay (id int PRIMARY KEY, salary int); CREATE TABLE shown (id int PRIMARY KEY);
		INSERT INTO pay VALUES (1, 187345), (2, 5); INSERT INTO shown VALUES (2);
		CREATE VIEW mine AS SELECT * FROM pay JOIN shown USING (id); GRANT SELECT ON mine TO ann`)
	ann := s.as("ann")

	const analyze = `EXPLAIN ANALYZE SELECT * FROM mine WHERE salary > 100`
	if plan := root.ask(analyze); !strings.Contains(plan, "rows=1") {
		t.Errorf("a user who may read the tables gets no counts:\n%s", plan)
	}
	if plan := ann.ask(analyze); strings.Count(plan, "rows=") != 1 || !strings.Contains(plan, "rows=0") {
		t.Errorf("more than the result is counted:\n%s", plan)
	}
	// Everyone sees how many rows pass between a job's fragments, so its filter must come after the view's join.
	if plan := ann.ask(`EXPLAIN CREATE MATERIALIZED VIEW m AS SELECT * FROM mine WHERE salary > 100`); strings.Index(plan, "Filter") > strings.Index(plan, "Join") {
		t.Errorf("a job filters the hidden rows:\n%s", plan)
	}
	const lookup = `EXPLAIN SELECT salary FROM mine WHERE id = 2`
	if plan := ann.ask(lookup); strings.Count(plan, "id = 2") != strings.Count(root.ask(lookup), "id = 2") {
		t.Errorf("a lookup through the view does not use the key:\n%s", plan)
	}
}
