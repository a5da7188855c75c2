"""psycopg2, with and without autocommit. It finds the server through libpq's variables."""

import io
from typing import Any

import psycopg2
import psycopg2.extras
from psycopg2.extensions import connection as Connection

from samples import SAMPLES, comparable, expect


def connect(autocommit: bool) -> Connection:
    db = psycopg2.connect("")
    db.autocommit = autocommit
    return db


def run(db: Connection, sql: str, *params: object) -> list[tuple[Any, ...]]:
    with db.cursor() as cursor:
        cursor.execute(sql, params or None)
        return cursor.fetchall() if cursor.description else []


def sqlstate(db: Connection, sql: str) -> str:
    try:
        run(db, sql)
    except psycopg2.Error as error:
        return error.pgcode
    return "no error"


def plain(value: object) -> object:
    if isinstance(value, list):
        return [plain(element) for element in value]
    return bytes(value) if isinstance(value, memoryview) else value


def round_trip(db: Connection) -> None:
    for name, value in SAMPLES.items():
        sent = psycopg2.extras.Json(value) if isinstance(value, dict) else value
        run(db, f"CREATE TABLE sample (one {name}, many {name}[], missing {name})")
        run(db, f"INSERT INTO sample VALUES (%s, %s::{name}[], %s)", sent, [sent, None], None)
        db.commit()
        (row,) = run(db, f"SELECT * FROM sample WHERE {comparable(name)} = %s", sent)
        expect(plain(list(row)), [value, [value, None], None])
        run(db, "DROP TABLE sample")
    run(db, "CREATE TABLE sample (point STRUCT<x int, label text>)")
    run(db, "INSERT INTO sample VALUES (%s)", (1, "a b"))
    expect(run(db, "SELECT point, (point).label FROM sample"), [('(1,"a b")', "a b")])
    run(db, "DROP TABLE sample")
    db.commit()


def transactions(db: Connection, other: Connection) -> None:
    run(db, "CREATE TABLE t (k int PRIMARY KEY, v int)")
    run(db, "CREATE MATERIALIZED VIEW total AS SELECT sum(v) FROM t")
    db.commit()
    run(db, "INSERT INTO t VALUES (1, 10)")
    expect(run(db, "SELECT v FROM t"), [(10,)])
    expect(run(other, "SELECT v FROM t"), [])
    db.commit()
    expect(run(other, "SELECT * FROM total"), [(10,)])

    run(db, "UPDATE t SET v = 11")
    run(db, "SAVEPOINT before")
    run(db, "DELETE FROM t")
    expect(sqlstate(db, "SELECT 1 / 0"), "22012")
    expect(sqlstate(db, "SELECT 1"), "25P02")
    run(db, "ROLLBACK TO before")
    expect(run(db, "SELECT v FROM t"), [(11,)])
    db.rollback()

    run(db, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    run(db, "SELECT v FROM t")
    run(other, "UPDATE t SET v = v + 5")
    expect(sqlstate(db, "UPDATE t SET v = v + 1"), "40001")
    db.rollback()
    expect(run(db, "SELECT * FROM total"), [(15,)])
    db.commit()


def bulk(db: Connection) -> None:
    run(db, "CREATE TABLE bulk (k int PRIMARY KEY, v text)")
    with db.cursor() as cursor:
        psycopg2.extras.execute_values(cursor, "INSERT INTO bulk VALUES %s", [(k, str(k)) for k in range(250)])
        cursor.executemany("DELETE FROM bulk WHERE k = %s", [(0,), (1,), (-1,)])
        expect(cursor.rowcount, 2)
        cursor.copy_from(io.StringIO("250\t\\N\n251\ta\\tb"), "bulk")
        saved = io.StringIO()
        cursor.copy_expert("COPY (SELECT * FROM bulk WHERE k > 248 ORDER BY k) TO STDOUT (FORMAT csv)", saved)
        expect(saved.getvalue(), "249,249\n250,\n251,a\tb\n")
    with db.cursor("on_the_server", withhold=db.autocommit) as cursor:
        cursor.itersize = 100
        cursor.execute("SELECT k FROM bulk ORDER BY k")
        expect([k for (k,) in cursor], list(range(2, 252)))
    run(db, "DROP TABLE bulk")
    db.commit()


def main() -> None:
    psycopg2.extras.register_uuid()
    manual, automatic = connect(autocommit=False), connect(autocommit=True)
    for db in manual, automatic:
        round_trip(db)
        bulk(db)
    transactions(manual, automatic)
    manual.set_session(readonly=True)
    expect(sqlstate(manual, "DELETE FROM t"), "25006")
    manual.reset()
    run(manual, "DELETE FROM t")


main()
