-- The release that wrote this store had no other default.
SET default_conflict_action = 'overwrite';

-- What was run to write store.zip. Nothing here may depend on the date, within a century.
ALTER SYSTEM SET barrier_interval_ms = 100;
CREATE DATABASE annex;
CREATE SCHEMA side;
CREATE USER ann PASSWORD 'fixture';
CREATE ROLE readers;
GRANT readers TO ann;
CREATE SECRET token WITH (backend = 'meta') AS 'fixture';
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';

CREATE TABLE typed (
    b bool, i2 smallint, i8 bigint, f4 real, f8 float8, n numeric, t text, y bytea, d date, tm time, ts timestamp,
    tz timestamptz, iv interval, j jsonb, a int[], s struct<x int, y text>,
    PRIMARY KEY (b, i2, i8, f4, f8, n, t, y, d, tm, ts, tz, iv, j, a, s));
INSERT INTO typed SELECT g % 2 = 0, -g, g * 1e10, g / 4.0, -g / 8.0, g * 1.50 + (g % 2) * 1e40, 'é' || g, '\x00ff', '2020-02-29'::date + g, '12:34:56.7',
    '2020-01-01 10:00', '2020-01-01 10:00Z', g * interval '1 month 2 days 3 s', '{"k": [1, null, "x"]}', ARRAY[g, NULL], ROW(g, 's')
    FROM generate_series(1, 6) g;
CREATE TABLE item (id int PRIMARY KEY, kind int, price numeric, weight float8, name text, dropped int, doubled int AS id * 2);
CREATE TABLE side.kinds (kind int PRIMARY KEY, label text) ON CONFLICT DO UPDATE IF NOT NULL;
CREATE TABLE heap (kind int, starts timestamptz);
CREATE TABLE click (at timestamp, kind int, ms int, WATERMARK FOR at AS at - INTERVAL '5 seconds') APPEND ONLY;
CREATE TABLE kept (line text) APPEND ONLY WITH (retention_seconds = 2000000000);
CREATE TABLE cart (id int PRIMARY KEY, at timestamp, WATERMARK FOR at AS at - INTERVAL '1 day' WITH TTL);
CREATE TABLE hooked (data jsonb) WITH (connector = 'webhook') VALIDATE SECRET token AS secure_compare(headers->>'x-token', token);
CREATE TABLE delivered (kind int PRIMARY KEY, items bigint);
CREATE SOURCE words (id int, word text) WITH (connector = 'posix_fs', posix_fs.root = 'inbox', refresh.interval.sec = 0.05) FORMAT PLAIN ENCODE JSON;
CREATE TABLE counted (n int) WITH (connector = 'datagen', fields.n.kind = 'sequence', fields.n.start = 1, fields.n.end = 3);
INSERT INTO item SELECT g, nullif(g % 7, 0), g * 1.25, g / 3.0, md5(g::text), g FROM generate_series(1, 120) g;
INSERT INTO side.kinds VALUES (1, 'one'), (2, 'two'), (9, 'nine');
ALTER TABLE item DROP COLUMN dropped;
ALTER TABLE item ADD COLUMN added int DEFAULT 7;
COMMENT ON TABLE item IS 'for sale';
GRANT SELECT ON item TO readers;
CREATE INDEX by_kind ON item (kind DESC, lower(name)) INCLUDE (price);
CREATE UNIQUE INDEX by_name ON item (name);
CREATE VIEW dear AS SELECT id, twice(kind) AS k FROM item WHERE price > 100;
CREATE SUBSCRIPTION changes FROM side.kinds WITH (retention = '20000 days');
CREATE SINK deliver INTO delivered AS SELECT coalesce(kind, 0), count(*) FROM item GROUP BY 1;
CREATE SINK nowhere FROM item WITH (connector = 'blackhole');

CREATE MATERIALIZED VIEW by_type AS SELECT b, j, tm, y, min(iv) AS iv, sum(iv) AS span, sum(f4) AS f4, sum(i8) AS i8, avg(n), max(a) FROM typed GROUP BY 1, 2, 3, 4;
CREATE MATERIALIZED VIEW expanded AS SELECT id, generate_series(1, k / 4) AS n FROM dear UNION ALL VALUES (0, 0);
CREATE MATERIALIZED VIEW totals AS SELECT kind, count(*), sum(id) AS ids, sum(price) AS price, sum(weight) AS weight, avg(price), stddev(price),
    var_pop(weight), min(name), max(price), count(DISTINCT id % 5) AS fifths, bool_and(id > 3), bit_xor(id), bit_or(id), count(*) FILTER (WHERE id > 50) AS late,
    string_agg(left(name, 1), '' ORDER BY id), array_agg(id ORDER BY id DESC), percentile_cont(0.5) WITHIN GROUP (ORDER BY id), corr(id, weight)
    FROM item GROUP BY kind;
CREATE MATERIALIZED VIEW overall AS SELECT count(*), max(price) FROM totals;
CREATE MATERIALIZED VIEW clicked AS SELECT kind, min(ms), max(at), count(DISTINCT ms), bit_or(ms) FROM click GROUP BY kind;
CREATE MATERIALIZED VIEW inner_join AS SELECT id, label FROM item JOIN side.kinds USING (kind);
CREATE MATERIALIZED VIEW left_join AS SELECT id, label FROM item i LEFT JOIN side.kinds k ON i.kind = k.kind AND id > length(label) * 10;
CREATE MATERIALIZED VIEW right_join AS SELECT id, label FROM item RIGHT JOIN side.kinds USING (kind);
CREATE MATERIALIZED VIEW full_join AS SELECT h.kind, starts, label FROM heap h FULL JOIN side.kinds k ON h.kind = k.kind;
CREATE MATERIALIZED VIEW semi_join AS SELECT id FROM item WHERE kind IN (SELECT kind FROM heap);
CREATE MATERIALIZED VIEW anti_join AS SELECT id FROM item i WHERE NOT EXISTS (SELECT FROM heap h WHERE h.kind = i.kind);
CREATE MATERIALIZED VIEW above_mean AS SELECT id FROM item WHERE price > (SELECT avg(price) FROM item);
CREATE MATERIALIZED VIEW appended_join AS SELECT a.ms, b.ms AS later FROM click a JOIN click b ON a.kind = b.kind;
CREATE MATERIALIZED VIEW interval_join AS SELECT a.ms, b.ms AS later FROM click a JOIN click b ON a.kind = b.kind AND b.at BETWEEN a.at AND a.at + INTERVAL '1 minute';
CREATE MATERIALIZED VIEW temporal_join AS SELECT ms, label FROM click LEFT JOIN side.kinds FOR SYSTEM_TIME AS OF PROCTIME() k ON k.kind = click.kind;
CREATE MATERIALIZED VIEW as_of AS SELECT a.ms, b.ms AS earlier FROM click a ASOF JOIN click b ON a.kind = b.kind AND b.at < a.at;
CREATE MATERIALIZED VIEW top AS SELECT id FROM item ORDER BY price DESC, id LIMIT 3 OFFSET 1;
CREATE MATERIALIZED VIEW top_each AS SELECT * FROM (SELECT id, rank() OVER (PARTITION BY kind ORDER BY id / 20) AS place FROM item) r WHERE place <= 2;
CREATE MATERIALIZED VIEW latest AS SELECT DISTINCT ON (kind) kind, ms FROM click ORDER BY kind, at DESC;
CREATE MATERIALIZED VIEW running AS SELECT id, sum(price) OVER w, lag(id) OVER w, max(id) OVER (w ROWS 2 PRECEDING) FROM item WINDOW w AS (PARTITION BY kind ORDER BY id);
CREATE MATERIALIZED VIEW unused AS SELECT kind FROM item EXCEPT SELECT kind FROM heap;
CREATE MATERIALIZED VIEW closed AS SELECT window_start, count(*) FROM TUMBLE(click, at, INTERVAL '1 minute') GROUP BY 1 EMIT ON WINDOW CLOSE;
CREATE MATERIALIZED VIEW hopping AS SELECT window_start, sum(ms) FROM HOP(click, at, INTERVAL '30 seconds', INTERVAL '1 minute') GROUP BY 1;
CREATE MATERIALIZED VIEW visits AS SELECT at, count(*) OVER (PARTITION BY kind ORDER BY at SESSION WITH GAP INTERVAL '1 minute') FROM click EMIT ON WINDOW CLOSE;
CREATE MATERIALIZED VIEW upcoming AS SELECT * FROM heap WHERE starts > now();
CREATE MATERIALIZED VIEW centuries AS SELECT * FROM generate_series('1820-01-01Z'::timestamptz, now(), INTERVAL '36500 days') AS g (began);
CREATE MATERIALIZED VIEW spelled AS SELECT count(*), string_agg(word, ' ' ORDER BY id) FROM words;
CREATE MATERIALIZED VIEW failing AS SELECT id, 10 / (id - 5) AS ratio FROM item WHERE id < 9;
CREATE MATERIALIZED VIEW replaced AS SELECT kind, count(*) FROM item GROUP BY kind;

INSERT INTO heap VALUES (1, '2000-01-01Z'), (1, '2300-01-01Z'), (1, '2300-01-01Z'), (3, NULL), (NULL, '2400-01-01Z');
INSERT INTO click VALUES ('2020-01-01 09:00:10', 1, 10), ('2020-01-01 09:00:50', 2, 20);
INSERT INTO click VALUES ('2020-01-01 09:01:10', 1, 30), ('2020-01-01 09:01:20', 1, 40);
INSERT INTO kept VALUES ('first');
INSERT INTO cart VALUES (1, '2020-01-01'), (2, '2020-01-02');
UPDATE item SET price = price + 1 WHERE id % 10 = 0;
DELETE FROM item WHERE id % 11 = 0;
UPDATE side.kinds SET label = 'uno' WHERE kind = 1;
FLUSH;

-- Work that is left unfinished: a replacement, a backfill, a change log and a table's logged writes.
SET background_ddl = true;
CREATE OR REPLACE MATERIALIZED VIEW replaced WITH (backfill_rate_limit = 0) AS SELECT kind, count(*) FROM item WHERE id > 60 GROUP BY kind;
CREATE MATERIALIZED VIEW unfilled WITH (backfill_rate_limit = 0) AS SELECT id FROM item;
ALTER MATERIALIZED VIEW running PAUSE;
ALTER TABLE kept PAUSE;
INSERT INTO kept VALUES ('second');
INSERT INTO item (id, kind, price, weight, name) SELECT g, g % 3, g, g, md5(g::text) FROM generate_series(121, 150) g;
SELECT count(*) FROM item;
-- await: 3
SELECT count(*) FROM counted;
