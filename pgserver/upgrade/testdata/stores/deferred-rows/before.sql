-- The window's input retracts, so its backfill defers rows from the first. It is held with some of them stored.
CREATE TABLE sales (id int PRIMARY KEY, shop int);
INSERT INTO sales SELECT g, g * g % 11 FROM generate_series(1, 300) g;
ALTER SYSTEM SET barrier_interval_ms = 50;
SET background_ddl = true;
CREATE MATERIALIZED VIEW peers WITH (backfill_rate_limit = 50) AS
SELECT shop, n, count(*) OVER (PARTITION BY n) FROM (SELECT shop, count(*) AS n FROM sales GROUP BY shop) sizes;
-- await: t
SELECT rows_done > 3 FROM freshet.backfills;
ALTER MATERIALIZED VIEW peers SET backfill_rate_limit = 0;
