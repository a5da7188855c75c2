package live

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/postgres"
	"github.com/freshet-db/freshet/db/sqlerr"
)

const plugin = "pgoutput"

func (s *session) CheckReplication() error {
	rows, err := s.query("SELECT current_setting('wal_level'), current_setting('server_version_num')::int >= 130000")
	switch {
	case err != nil:
		return err
	case rows[0][1] != "t":
		return sqlerr.Unsupported("CDC from a PostgreSQL older than version 13")
	case rows[0][0] != "logical":
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "PostgreSQL's wal_level is %s, and CDC needs logical", rows[0][0]).
			WithHint("Run ALTER SYSTEM SET wal_level = logical there, and restart it.")
	}
	conn, err := s.dial(true)
	if err == nil {
		hangUp(conn)
	}
	return err
}

func (s *session) Publish(p postgres.Publication, table *connector.TableName) error {
	if err := s.ensurePublication(p); err != nil || table == nil {
		return err
	}
	return s.ensurePublished(p, *table)
}

func (s *session) ensurePublication(p postgres.Publication) error {
	rows, err := s.query("SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_catalog.pg_publication WHERE pubname = $1", p.Name)
	switch {
	case err != nil:
	case rows == nil && p.Managed:
		err = s.execUnlessDone("CREATE PUBLICATION " + quoteName(p.Name) + " WITH (publish_via_partition_root = true)")
	case rows == nil:
		err = sqlerr.New(sqlerr.UndefinedObject, "PostgreSQL has no publication %q", p.Name)
	case rows[0][0] != "t":
		err = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "publication %q leaves out inserts, updates, deletes or truncations", p.Name)
	}
	return err
}

func (s *session) ensurePublished(p postgres.Publication, table connector.TableName) error {
	// Servers before version 15 have no row filters, nor a column for them.
	const membership = `SELECT to_jsonb(t) ->> 'rowfilter' IS NULL FROM pg_catalog.pg_publication_tables t WHERE (pubname, schemaname, tablename) = ($1, $2, $3)`
	rows, err := s.query(membership, p.Name, table.Schema, table.Name)
	if err == nil && rows == nil && p.Managed {
		err = s.execUnlessDone("ALTER PUBLICATION " + quoteName(p.Name) + " ADD TABLE ONLY " + quoteTable(table))
		if err == nil {
			rows, err = s.query(membership, p.Name, table.Schema, table.Name)
		}
	}
	switch {
	case err != nil:
		return err
	case rows == nil:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "publication %q does not send the changes of table %q under that name", p.Name, table).
			WithHint("Add the table to it. A partitioned table needs publish_via_partition_root, and its partitions cannot then be mirrored apart.")
	case rows[0][0] != "t":
		return sqlerr.Unsupported("the row filter of publication %q on table %q", p.Name, table)
	}
	return nil
}

func (s *session) Published(publication string) (oids []uint32, err error) {
	rows, err := s.query("SELECT relid FROM pg_catalog.pg_get_publication_tables($1)", publication)
	for _, row := range rows {
		oids = append(oids, parseOID(row[0]))
	}
	return oids, err
}

// execUnlessDone runs a statement that creates something, and accepts that someone else has just done so.
func (s *session) execUnlessDone(statement string) error {
	err := s.exec(statement)
	if sqlerr.Is(err, sqlerr.DuplicateObject) || sqlerr.Is(err, sqlerr.UniqueViolation) {
		return nil
	}
	return err
}

func (s *session) Slot(name string) (*postgres.Slot, error) {
	rows, err := s.query(`SELECT plugin = $2 AND database = current_database(), coalesce(confirmed_flush_lsn, '0/0'), active
		FROM pg_catalog.pg_replication_slots WHERE slot_name = $1`, name, plugin)
	if err != nil || rows == nil {
		return nil, err
	}
	if rows[0][0] != "t" {
		return nil, sqlerr.New(sqlerr.DuplicateObject, "the replication slot %q is for another database or plugin", name)
	}
	confirmed, err := pglogrepl.ParseLSN(rows[0][1])
	return &postgres.Slot{Confirmed: uint64(confirmed), Active: rows[0][2] == "t"}, s.explain(err)
}

func (s *session) CreateSlot(name string) error {
	_, err := s.query("SELECT pg_catalog.pg_create_logical_replication_slot($1, $2)", name, plugin)
	return err
}

func (s *session) DropSlot(name string) error {
	_, err := s.query("SELECT pg_catalog.pg_drop_replication_slot($1)", name)
	return err
}

// Snapshot reads in the transaction of a temporary slot, whose snapshot is exactly at the slot's start.
func (s *session) Snapshot(table *connector.UpstreamTable, columns []string, visit func([]connector.Value) error) (uint64, error) {
	conn, err := s.dial(true)
	if err != nil {
		return 0, err
	}
	defer hangUp(conn)
	for _, statement := range []string{"SET row_security = off", "SET idle_in_transaction_session_timeout = 0", "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"} {
		if err := conn.Exec(s.ctx, statement).Close(); err != nil {
			return 0, s.explain(err)
		}
	}
	slot, err := pglogrepl.CreateReplicationSlot(s.ctx, conn, fmt.Sprint("freshet_snapshot_", conn.PID()), plugin,
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "USE_SNAPSHOT"})
	if err != nil {
		return 0, s.explain(err)
	}
	position, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if err != nil || columns == nil {
		return uint64(position), s.explain(err)
	}
	// The publication has a partitioned table's partitions, but not the children of an ordinary one.
	from := quoteTable(table.TableName)
	if !table.Partitioned {
		from = "ONLY " + from
	}
	results := conn.Exec(s.ctx, "SELECT "+quoteNames(columns)+" FROM "+from)
	row := make([]connector.Value, len(columns))
	for results.NextResult() {
		for rows := results.ResultReader(); rows.NextRow(); {
			for i, text := range rows.Values() {
				row[i] = valueOf(rows.FieldDescriptions()[i].DataTypeOID, text)
			}
			if err := visit(row); err != nil {
				return 0, err
			}
		}
	}
	return uint64(position), s.explain(results.Close())
}

// valueOf returns a value as it came, except that money is written as a plain number.
func valueOf(oid uint32, text []byte) connector.Value {
	if oid == moneyOID && text != nil {
		text = slices.DeleteFunc(bytes.Clone(text), func(b byte) bool { return b == '$' || b == ',' })
	}
	return connector.Value{Text: text}
}

func (s *session) Fetch(table connector.TableName, column string, keyColumns []string, key []connector.Value) (connector.Value, bool, error) {
	var values [][]byte
	for _, value := range key {
		values = append(values, value.Text)
	}
	noCasts := make([]string, len(key))
	query := fmt.Sprintf("SELECT %s FROM %s WHERE (%s) = %s", quoteName(column), quoteTable(table), quoteNames(keyColumns), placeholders(1, noCasts))
	result := s.conn.ExecParams(s.ctx, query, values, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return connector.Value{}, false, s.explain(result.Err)
	}
	return connector.Value{Text: result.Rows[0][0]}, true, nil
}

func (s *session) Stream(slot, publication string, from uint64) (connector.ChangeStream, error) {
	conn, err := s.dial(true)
	if err != nil {
		return nil, err
	}
	names := "publication_names '" + strings.ReplaceAll(quoteName(publication), "'", "''") + "'"
	err = pglogrepl.StartReplication(s.ctx, conn, quoteName(slot), pglogrepl.LSN(from),
		pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", names}})
	if err != nil {
		hangUp(conn)
		return nil, s.explain(err)
	}
	return &stream{session: s, conn: conn, tables: map[uint32]*streamedTable{}}, nil
}
