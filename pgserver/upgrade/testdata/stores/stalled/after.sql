ALTER MATERIALIZED VIEW stalled RESUME;
SELECT * FROM stalled;
DELETE FROM wide WHERE id < 10;
SELECT * FROM stalled, odd_total;
