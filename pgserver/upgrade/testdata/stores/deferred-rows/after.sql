ALTER MATERIALIZED VIEW peers SET backfill_rate_limit = DEFAULT;
WAIT;
SELECT * FROM peers ORDER BY shop;
DELETE FROM sales WHERE id % 7 = 0;
INSERT INTO sales VALUES (0, 2);
