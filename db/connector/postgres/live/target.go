package live

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/types"
)

const (
	maxParameters = 65535
	// beginWriting bounds the waits that a dead writer or a lock would make endless, and sees that a commit lasts.
	beginWriting = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '60s';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
)

// target implements connector.Target. Each transaction first updates the sink's row of the
// progress table, provided that it still has the fence which Resume put there.
type target struct {
	*session
	postgres.Destination
	progress, fence string
	names           []string
	all             []int
	conflict        string
}

func (s *session) Target(d postgres.Destination) (connector.Target, error) {
	t := &target{session: s, Destination: d, progress: quoteTable(connector.TableName{Schema: d.Table.Schema, Name: postgres.ProgressTable})}
	t.StatementRows = min(d.StatementRows, maxParameters/max(len(d.Columns), 1))
	var assignments []string
	for i, column := range d.Columns {
		t.names, t.all = append(t.names, column.Name), append(t.all, i)
		if !slices.Contains(d.Key, i) {
			assignments = append(assignments, fmt.Sprintf("%s = excluded.%[1]s", quoteName(column.Name)))
		}
	}
	if d.Key != nil {
		t.conflict = " ON CONFLICT (" + t.keyNames() + ") DO NOTHING"
		if assignments != nil {
			t.conflict = strings.TrimSuffix(t.conflict, "NOTHING") + "UPDATE SET " + strings.Join(assignments, ", ")
		}
	}
	if err := t.checkFit(); err != nil {
		return nil, err
	}
	return t, t.createProgressTable()
}

func (t *target) keyNames() string {
	var names []string
	for _, i := range t.Key {
		names = append(names, t.names[i])
	}
	return quoteNames(names)
}

// checkFit has the server plan the sink's statements, which checks the names, types, key and privileges.
func (t *target) checkFit() error {
	if _, err := t.Describe(t.Table); err != nil {
		return err
	}
	err := t.conn.ExecParams(t.ctx, "EXPLAIN "+t.insertion(1), make([][]byte, len(t.all)), nil, nil, nil).Read().Err
	if err == nil && t.Key != nil {
		err = t.conn.ExecParams(t.ctx, "EXPLAIN "+t.deletion(1), make([][]byte, len(t.Key)), nil, nil, nil).Read().Err
	}
	if err = t.explain(err); sqlerr.Is(err, sqlerr.InvalidColumnReference) {
		return sqlerr.New(sqlerr.InvalidColumnReference, "table %q has no primary key or unique index on (%s)", t.Table, t.keyNames())
	}
	return err
}

// createProgressTable looks first, since IF NOT EXISTS needs the right to create.
func (t *target) createProgressTable() error {
	rows, err := t.query("SELECT 1 WHERE pg_catalog.to_regclass($1) IS NOT NULL", t.progress)
	if err != nil || rows != nil {
		return err
	}
	err = t.exec("CREATE TABLE IF NOT EXISTS " + t.progress + " (sink text PRIMARY KEY, fence bigint NOT NULL, position bigint NOT NULL)")
	if sqlerr.Is(err, sqlerr.UniqueViolation) || sqlerr.Is(err, sqlerr.DuplicateTable) || sqlerr.Is(err, sqlerr.DuplicateObject) {
		return nil // another sink was quicker
	}
	return err
}

func (t *target) ShowsOnlyFinalState() bool { return true }

func (t *target) Resume() (uint64, error) {
	if err := t.exec(beginWriting); err != nil {
		return 0, err
	}
	rows, err := t.query("INSERT INTO "+t.progress+" AS p VALUES ($1, 1, 0) ON CONFLICT (sink) DO UPDATE SET fence = p.fence + 1 RETURNING fence, position", t.Sink)
	if err == nil {
		err = t.Commit()
	}
	if err != nil {
		return 0, err
	}
	t.fence = rows[0][0]
	return strconv.ParseUint(rows[0][1], 10, 64)
}

func (t *target) Begin(position uint64) error {
	if err := t.exec(beginWriting); err != nil {
		return err
	}
	rows, err := t.query("UPDATE "+t.progress+" SET position = $1 WHERE sink = $2 AND fence = $3 RETURNING 1", strconv.FormatUint(position, 10), t.Sink, t.fence)
	if err == nil && rows == nil {
		return connector.ErrFenced
	}
	return err
}

func (t *target) Commit() error { return t.exec("COMMIT") }

// Write makes a statement of each run of deletes or of other changes. One statement cannot write a key twice.
func (t *target) Write(changes *types.Chunk) error {
	var batch pgconn.Batch
	var run []int
	var deleting bool
	keys := map[string]int{}
	endRun := func() {
		switch {
		case run == nil:
		case deleting:
			batch.ExecParams(t.deletion(len(run)), parameters(changes, run, t.Key), nil, nil, nil)
		default:
			batch.ExecParams(t.insertion(len(run)), parameters(changes, run, t.all), nil, nil, nil)
		}
		run = nil
		clear(keys)
	}
	var key []byte
	for row := range changes.Rows {
		op := changes.Op(row)
		if op == types.UpdateDelete {
			continue
		}
		if len(run) == t.StatementRows || deleting != (op == types.Delete) {
			endRun()
		}
		deleting, key = op == types.Delete, key[:0]
		for _, i := range t.Key {
			if changes.Columns[i].IsNull(row) && !deleting {
				return sqlerr.New(sqlerr.NotNullViolation, "a row has NULL in key column %q, by which PostgreSQL cannot find it again", t.names[i])
			}
			key = types.AppendKey(key, changes.Columns[i], row, types.Order{})
		}
		if at, repeated := keys[string(key)]; repeated && t.Key != nil {
			run[at] = row
		} else {
			keys[string(key)], run = len(run), append(run, row)
		}
	}
	endRun()
	return t.explain(t.conn.ExecBatch(t.ctx, &batch).Close())
}

func parameters(c *types.Chunk, rows, columns []int) [][]byte {
	values := make([][]byte, 0, len(rows)*len(columns))
	for _, row := range rows {
		for _, i := range columns {
			if v := c.Columns[i]; v.IsNull(row) {
				values = append(values, nil)
			} else {
				values = append(values, types.AppendText([]byte{}, v.Type, v.Datum(row), nil))
			}
		}
	}
	return values
}

// insertion lets the server read text, arrays and structs as whatever their columns are, and cast the rest.
func (t *target) insertion(rows int) string {
	casts := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		if kind := column.Type.Kind; !slices.Contains([]types.Kind{types.KindUnknown, types.KindText, types.KindArray, types.KindStruct}, kind) {
			casts[i] = "::" + types.Type{Kind: kind}.String()
		}
	}
	return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES %s%s", quoteTable(t.Table), quoteNames(t.names), placeholders(rows, casts), t.conflict)
}

func (t *target) deletion(rows int) string {
	return fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (%s)", quoteTable(t.Table), t.keyNames(), placeholders(rows, make([]string, len(t.Key))))
}

func placeholders(rows int, casts []string) []byte {
	var text []byte
	for n := range rows * len(casts) {
		switch {
		case n == 0:
			text = append(text, "($"...)
		case n%len(casts) == 0:
			text = append(text, "),($"...)
		default:
			text = append(text, ",$"...)
		}
		text = append(strconv.AppendInt(text, int64(n+1), 10), casts[n%len(casts)]...)
	}
	return append(text, ')')
}
