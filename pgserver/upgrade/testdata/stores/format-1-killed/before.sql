-- What was run to write store.zip. README.md explains the comments that are commands.
-- Nothing here may depend on the date, within 80 years.
ALTER SYSTEM SET barrier_interval_ms = 200;

-- The catalog.
CREATE SCHEMA side;
CREATE SCHEMA bulk;
COMMENT ON DATABASE dev IS 'the database';
COMMENT ON SCHEMA side IS 'the other schema';
CREATE ROLE readers;
CREATE USER ann PASSWORD 'fixture' VALID UNTIL '2200-01-01';
GRANT readers TO ann WITH ADMIN OPTION;
GRANT CONNECT, TEMPORARY ON DATABASE dev TO ann;
CREATE SECRET app_password WITH (backend = 'meta') AS 'fixture';
CREATE SECRET time_unit WITH (backend = 'meta') AS 'milli';

CREATE TABLE item (id int PRIMARY KEY, kind int, price numeric(8, 2), name varchar(40) NOT NULL, token uuid, s struct<x int, y text>);
COMMENT ON COLUMN item.price IS 'with tax';
GRANT SELECT ON item TO ann WITH GRANT OPTION;
INSERT INTO item SELECT g, nullif(g % 5, 0), g * 1.25, 'item ' || g, md5(g::text)::uuid, ROW(g, 's') FROM generate_series(1, 40) g;
CREATE TABLE first_wins (id int PRIMARY KEY, v text) ON CONFLICT DO NOTHING;
CREATE TABLE versioned (id int PRIMARY KEY, v text, version int) ON CONFLICT DO UPDATE FULL WITH VERSION COLUMN (version);
CREATE TABLE emptied (id int PRIMARY KEY);
CREATE TABLE booking (id int PRIMARY KEY, starts timestamptz, pinned bool, term interval DEFAULT INTERVAL '1 month');
CREATE TABLE click (kind int, at timestamp, ms int, WATERMARK FOR at AS at - INTERVAL '5 seconds') APPEND ONLY;
CREATE TABLE journal (n int, line text) APPEND ONLY;
CREATE TABLE hooked (data jsonb) WITH (connector = 'webhook', is_batched = true) VALIDATE AS secure_compare(headers->>'x-token', 'fixture');
INSERT INTO first_wins VALUES (1, 'first');
INSERT INTO versioned VALUES (1, 'fifth', 5);
INSERT INTO emptied VALUES (1);
DELETE FROM emptied;
ALTER TABLE emptied ADD COLUMN needed int NOT NULL;
INSERT INTO booking (id, starts, pinned) VALUES (1, '1700-01-01Z', true), (2, '1700-01-01Z', false), (3, '2000-01-01Z', false), (4, '2300-01-01Z', false);
INSERT INTO journal VALUES (-1, 'before the sinks');
CREATE FUNCTION taxed(price numeric, rate numeric DEFAULT 1.2) RETURNS numeric LANGUAGE sql AS 'SELECT price * rate';
CREATE FUNCTION ids_of(wanted int) RETURNS SETOF int LANGUAGE sql AS 'SELECT id FROM item WHERE kind = wanted';

-- Plain views.
CREATE VIEW forms AS SELECT id, (s).y, CASE WHEN id IN (1, 2, kind) OR price > 45 THEN taxed(price) END AS taxed, NULL AS nothing, 'x' AS literal FROM item;
CREATE VIEW counting AS WITH RECURSIVE a (n) AS (SELECT 1 UNION SELECT n + 1 FROM a WHERE n < 3),
    b (n) AS (SELECT max(n) FROM a UNION ALL SELECT n + 1 FROM b WHERE n < 5) SELECT * FROM b;
CREATE VIEW untyped AS SELECT ROW('a', NULL) IS NULL AS a, NULL IS NULL AS b, pg_typeof('c')::text AS c, EXISTS (SELECT 'd') AS d FROM (SELECT NULL, 'e') e;
CREATE VIEW common AS SELECT kind FROM item INTERSECT SELECT id FROM booking;
CREATE VIEW tied AS SELECT id FROM item ORDER BY kind FETCH FIRST 2 ROWS WITH TIES;
CREATE VIEW twice_read AS WITH t AS (SELECT kind, max(price) AS top FROM item GROUP BY kind) SELECT a.kind, b.top FROM t a JOIN t b ON a.kind = b.kind + 1;
CREATE VIEW framed AS SELECT id,
    sum(id) OVER (ORDER BY kind GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP) AS around,
    count(*) OVER (ORDER BY kind RANGE CURRENT ROW EXCLUDE TIES) AS alone,
    count(*) FILTER (WHERE id > 3) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW) AS near,
    last_value(kind IGNORE NULLS) OVER (ORDER BY id) AS last_kind
    FROM item;

-- Plans and job options.
CREATE MATERIALIZED VIEW formed AS SELECT * FROM forms;
CREATE MATERIALIZED VIEW windowed AS SELECT * FROM framed;
CREATE MATERIALIZED VIEW settled AS SELECT tenth, least, (SELECT count(*) FROM booking b WHERE b.id > t.tenth + t.least)
    FROM (SELECT price / 10 AS tenth, min(price) AS least FROM item WHERE id < 6 GROUP BY 1) t;
CREATE MATERIALIZED VIEW null_safe WITH (backfill_order = FIXED(booking -> item)) AS
    SELECT i.id, b.id AS booking FROM item i JOIN booking b ON i.kind IS NOT DISTINCT FROM nullif(b.id, 4);
CREATE MATERIALIZED VIEW recent AS SELECT id FROM booking WHERE pinned OR starts >= now() - INTERVAL '1500 months';
CREATE MATERIALIZED VIEW centuries AS SELECT * FROM generate_series('1820-01-01Z'::timestamptz, now(), INTERVAL '36500 days') AS g (began)
    WHERE began >= now() - INTERVAL '190 years';
CREATE MATERIALIZED VIEW lenient WITH (on_error = 'null') AS SELECT id, 10 / (id - 5) AS ratio FROM item WHERE id < 9;
CREATE MATERIALIZED VIEW visits AS SELECT kind, at, count(*) OVER (PARTITION BY kind ORDER BY at SESSION WITH GAP INTERVAL '1 minute') FROM click EMIT ON WINDOW CLOSE;
CREATE MATERIALIZED VIEW ahead AS SELECT at, sum(ms) OVER (PARTITION BY kind ORDER BY at RANGE BETWEEN CURRENT ROW AND INTERVAL '30 seconds' FOLLOWING) FROM click EMIT ON WINDOW CLOSE;
INSERT INTO click VALUES (1, '2020-01-01 09:00:10', 10), (2, '2020-01-01 09:00:50', 20);
INSERT INTO click VALUES (1, '2020-01-01 09:01:00', 30), (1, '2020-01-01 09:01:20', 40);
ALTER MATERIALIZED VIEW formed SET PARALLELISM = 3;
ALTER MATERIALIZED VIEW null_safe SET PARALLELISM = ratio(0.5);
ALTER FRAGMENT 1 SET PARALLELISM = 1;

-- A replacement that has finished, of a view with a reader and a subscriber.
CREATE MATERIALIZED VIEW per_kind AS SELECT kind, count(*) FROM item GROUP BY kind;
CREATE MATERIALIZED VIEW most AS SELECT max(count) FROM per_kind;
CREATE SUBSCRIPTION brief FROM per_kind WITH (retention = '1 second');
CREATE OR REPLACE MATERIALIZED VIEW per_kind AS SELECT kind, count(*) FROM item WHERE id > 7 GROUP BY kind;
CREATE SUBSCRIPTION changes FROM versioned WITH (retention = '30000 days');
INSERT INTO versioned VALUES (1, 'sixth', 6);

-- CDC.
-- upstream
CREATE TABLE account (id int PRIMARY KEY, owner text, balance bigint);
-- upstream
CREATE TABLE audit (id int PRIMARY KEY, what text);
-- upstream
INSERT INTO account SELECT g, 'o' || g, 100 FROM generate_series(1, 6) g;
-- upstream
INSERT INTO audit VALUES (0, 'not mirrored');
CREATE SOURCE app WITH (connector = 'postgres-cdc', hostname = '127.0.0.1', port = 21601, database.name = 'postgres',
    username = 'app', password = SECRET app_password, ssl.mode = 'disabled');
CREATE TABLE account (id int PRIMARY KEY, owner varchar(5), balance bigint) FROM app TABLE 'public.account';
CREATE TABLE side.audit (*) INCLUDE timestamp AS changed_at WITH (snapshot = 'false') FROM app TABLE 'audit';
CREATE MATERIALIZED VIEW money AS SELECT count(*), sum(balance) FROM account;
-- upstream
INSERT INTO account VALUES (7, 'too long to fit', 0);
-- upstream
INSERT INTO audit VALUES (1, 'opened');
-- await: 1
SELECT count(*) FROM side.audit;
CREATE SECRET app_root WITH (backend = 'meta') AS '$CERTIFICATE';
CREATE SOURCE gone WITH (connector = 'postgres-cdc', hostname = '127.0.0.1', port = 21601, database.name = 'postgres', username = 'app',
    ssl.mode = 'verify-ca', ssl.root.cert = SECRET app_root AS FILE);
DROP SOURCE gone;
CREATE SOURCE going WITH (connector = 'postgres-cdc', hostname = '127.0.0.1', port = 21601, database.name = 'postgres', username = 'locked', password = SECRET app_password);

-- Sinks.
-- upstream
CREATE TABLE totals (kind int PRIMARY KEY, items bigint);
-- upstream
CREATE TABLE lines (n int, line text);
CREATE SINK to_totals AS SELECT coalesce(kind, 0) AS kind, count(*) AS items FROM item GROUP BY 1
    WITH (connector = 'postgres', host = '127.0.0.1', port = 21601, database = 'postgres', table = 'totals', user = 'app', password = 'fixture',
    type = 'upsert', primary_key = 'kind');
CREATE SINK to_lines FROM journal
    WITH (connector = 'postgres', host = '127.0.0.1', port = 21601, database = 'postgres', table = 'lines', user = 'app', password = SECRET app_password,
    type = 'append-only', snapshot = 'false');
CREATE SINK to_names AS SELECT id, name FROM item WHERE id % 4 = 0
    WITH (connector = 'kafka', properties.bootstrap.server = '127.0.0.1:21602', topic = 'names', primary_key = 'id') FORMAT UPSERT ENCODE JSON KEY ENCODE TEXT;
CREATE SINK to_journal FROM journal
    WITH (connector = 'kafka', properties.bootstrap.server = '127.0.0.1:21602', topic = 'journal', force_append_only = 'true') FORMAT PLAIN ENCODE JSON;

-- Sources.
-- kafka: events 0 a {"n": 1, "at": 1577869200000}
-- kafka: events 1 b {"n": 2, "at": 1577869260000}
-- kafka: events 0 c {"n": "three", "at": 1577869270000}
-- kafka: events 0 d {"n": "bad", "at": 1577869280000}
CREATE SOURCE events (n int, at timestamptz, WATERMARK FOR at AS at - INTERVAL '1 hour')
    WITH (connector = 'kafka', properties.bootstrap.server = '127.0.0.1:21602', topic = 'events') FORMAT PLAIN ENCODE JSON (timestamptz.handling.mode = SECRET time_unit);
CREATE MATERIALIZED VIEW hourly AS SELECT window_start, count(*), sum(n) FROM TUMBLE(events, at, INTERVAL '1 hour') GROUP BY 1;
CREATE TABLE event_log (n int) INCLUDE key AS k INCLUDE header 'via' varchar AS via INCLUDE offset AS place
    WITH (connector = 'kafka', properties.bootstrap.server = '127.0.0.1:21602', topic = 'events') FORMAT PLAIN ENCODE JSON;
ALTER TABLE event_log REPLAY REJECTED ROWS USING replace(convert_from(payload, 'utf8'), '"three"', '3') WHERE position = 1;
-- await: 3
SELECT count(*) FROM event_log;
ALTER TABLE event_log RESET OFFSETS TO (1 = 1);
ALTER SOURCE events RESET OFFSETS TO RETAINED;
-- kafka: events 1 e {"n": 5, "at": 1577869290000}
-- await: 4
SELECT count(*) FROM event_log;
CREATE TABLE notes (id int, note text) WITH (connector = 'posix_fs', posix_fs.root = 'inbox/notes', refresh.interval.sec = 0.05) FORMAT PLAIN ENCODE JSON;

-- A job that fails: the file that it has read is replaced.
-- file: inbox/swapped/a.json {"id": 10000}
CREATE TABLE swapped (id int) WITH (connector = 'posix_fs', posix_fs.root = 'inbox/swapped', refresh.interval.sec = 0.05) FORMAT PLAIN ENCODE JSON;
-- file: inbox/swapped/a.json {"id": 9}

-- Compactions, and a change log that is long enough to be packed, behind a view that has no node to run on.
CREATE TABLE bulk.wide (id int PRIMARY KEY, turn int, filling text);
CREATE MATERIALIZED VIEW homeless AS SELECT id, turn, md5(filling) FROM bulk.wide;
CREATE TABLE counter (id int PRIMARY KEY, n int);
INSERT INTO bulk.wide VALUES (1, 0, '');
INSERT INTO counter VALUES (1, 0), (2, 0);
ALTER MATERIALIZED VIEW homeless SET RESOURCE_GROUP = 'elsewhere';
-- repeat: 14
UPDATE bulk.wide SET turn = turn + 1, filling = rpad(turn::text, 12000, 'x');
-- repeat: 12
UPDATE counter SET n = n + 1;
UPDATE item SET kind = 1 WHERE id = 40;
-- sleep: 3s
DROP SUBSCRIPTION brief;

-- Crash counts.
-- restart
-- restart
-- sleep: 9s

-- Work that is left unfinished.
-- upstream
ALTER ROLE locked NOLOGIN;
DROP SOURCE going;
-- upstream
ALTER TABLE totals ADD CONSTRAINT few CHECK (items < 10);
-- kafka-refuses: names
INSERT INTO item (id, kind, price, name) SELECT g, g % 3, g, 'late ' || g FROM generate_series(41, 60) g;
DELETE FROM item WHERE id IN (8, 9);
ALTER TABLE first_wins PAUSE;
INSERT INTO first_wins VALUES (1, 'second'), (2, 'unapplied');
CREATE TABLE bulk.numbers (n int PRIMARY KEY);
INSERT INTO bulk.numbers SELECT generate_series(1, 600);
CREATE MATERIALIZED VIEW replaced AS SELECT n % 3 AS third, count(*), sum(n) FROM bulk.numbers GROUP BY 1;
SET background_ddl = true;
CREATE OR REPLACE MATERIALIZED VIEW replaced WITH (backfill_rate_limit = 20) AS SELECT n % 3 AS third, count(*), sum(n) FROM bulk.numbers WHERE n % 2 = 0 GROUP BY 1;
CREATE MATERIALIZED VIEW half_filled WITH (backfill_rate_limit = 20) AS SELECT n % 7 AS seventh, count(*), sum(n) FROM bulk.numbers GROUP BY 1;
ALTER MATERIALIZED VIEW half_filled SET BACKFILL_PARALLELISM = 1;
-- kafka-numbers: numbers 200
CREATE TABLE bulk.half_loaded (n int) WITH (connector = 'kafka', properties.bootstrap.server = '127.0.0.1:21602', topic = 'numbers', source_rate_limit = 5) FORMAT PLAIN ENCODE JSON;
DECLARE tailing CURSOR FOR TAIL (SELECT count(*) FROM item);
-- kill under load
