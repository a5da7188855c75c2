package pgserver_test

import "testing"

// A driver would read other numbers from whatever form a ragged array was given.
func TestARaggedArrayIsNotSentInBinary(t *testing.T) {
	c := start(t).connect()
	inBinary := func(value string) error {
		return c.PgConn().ExecParams(c.ctx, "SELECT "+value, nil, nil, nil, []int16{1}).Read().Err
	}
	for _, ragged := range []string{"'{{40,50},{60}}'::int[][]", "'{{1},NULL}'::int[][]", "ROW(1, '{{1},{2,3}}'::int[][])"} {
		equal(t, code(inBinary(ragged)), "0A000")
	}
	for _, regular := range []string{"'{{1,2},{3,NULL}}'::int[][]", "'{}'::int[][]", "NULL::int[][]"} {
		check(t, inBinary(regular))
	}
	equal(t, c.ask("SELECT '{{40,50},{60}}'::int[][]::text"), "{{40,50},{60}}")
}
