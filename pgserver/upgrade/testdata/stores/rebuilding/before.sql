-- The release that wrote this store had no other default.
SET default_conflict_action = 'overwrite';

-- What was run to write store.zip. The views in outdated.txt were then made to look like an earlier
-- release's, so the store has one in mid-rebuild, and one whose backfill has begun again.
CREATE TABLE item (id int PRIMARY KEY, kind int);
INSERT INTO item SELECT g, g % 3 FROM generate_series(1, 12) g;
CREATE MATERIALIZED VIEW largest AS SELECT kind, max(id) FROM item GROUP BY kind;
CREATE MATERIALIZED VIEW reader AS SELECT sum(max) FROM largest;
SET background_ddl = true;
CREATE MATERIALIZED VIEW held WITH (backfill_rate_limit = 0) AS SELECT kind, min(id) FROM item GROUP BY kind;
