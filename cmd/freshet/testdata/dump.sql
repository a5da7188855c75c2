-- Freshet's own objects, for freshet dump. Several are changed after they are made.
CREATE SCHEMA vault;
CREATE SECRET vault."hook key" AS 'hush-hush';
SET search_path = public, vault;
CREATE TABLE hooks (data jsonb) WITH (connector = 'webhook')
    VALIDATE SECRET "hook key" AS secure_compare(headers->>'authorization', "hook key");
RESET search_path;

CREATE SOURCE numbers (n int) WITH (connector = 'datagen', fields.n.kind = 'sequence', fields.n.start = 1, fields.n.end = 3);
CREATE TABLE generated (n int PRIMARY KEY)
    WITH (connector = 'datagen', fields.n.kind = 'sequence', fields.n.start = 1, fields.n.end = 2);
ALTER TABLE generated ADD COLUMN note text;
CREATE MATERIALIZED VIEW counted AS SELECT count(*), sum(n) FROM numbers;
ALTER SOURCE numbers RENAME TO counter;

CREATE TABLE clicks (at timestamptz, page struct<path text, depth int>, WATERMARK FOR at AS at - INTERVAL '1 second') APPEND ONLY;
ALTER TABLE clicks ALTER WATERMARK FOR at AS at - INTERVAL '1 minute';
CREATE TABLE recent (a int) APPEND ONLY WITH (retention_seconds = 60);
CREATE TABLE versioned (k int PRIMARY KEY, v int) ON CONFLICT OVERWRITE WITH VERSION COLUMN (v);
SET default_conflict_action = 'overwrite';
CREATE TABLE latest (k int PRIMARY KEY, v int);
RESET default_conflict_action;
CREATE TABLE copied AS SELECT 1 AS one WHERE false;

SET timezone = 'Asia/Tokyo';
CREATE MATERIALIZED VIEW days AS SELECT at::date AS day FROM clicks;
RESET timezone;
CREATE MATERIALIZED VIEW minutes AS
    SELECT window_start, count(*) FROM tumble(clicks, at, INTERVAL '1 minute') GROUP BY window_start EMIT ON WINDOW CLOSE;
ALTER MATERIALIZED VIEW minutes SET parallelism = 1;

-- The view is older than the table that it comes to read, and its columns swap their names.
CREATE MATERIALIZED VIEW ratios AS SELECT k, 1 AS ratio FROM versioned GROUP BY k;
CREATE TABLE younger (k int PRIMARY KEY, v int);
CREATE OR REPLACE MATERIALIZED VIEW ratios AS SELECT k, 10 / v AS ratio FROM younger;
ALTER MATERIALIZED VIEW ratios SET (on_error = 'null');
CREATE VIEW swapped AS SELECT 1 AS a, 2 AS b;
ALTER VIEW swapped RENAME a TO c;
ALTER VIEW swapped RENAME b TO a;
ALTER VIEW swapped RENAME c TO b;
CREATE INDEX spread ON younger (v, k) DISTRIBUTED BY (v, k);

CREATE SINK filler INTO latest AS SELECT k, v FROM younger;
CREATE SINK nowhere FROM days WITH (connector = 'blackhole');
CREATE SUBSCRIPTION changes FROM days WITH (retention = '1 hour');
ALTER TABLE younger RENAME COLUMN v TO value;
ALTER TABLE latest SET SCHEMA vault;
ALTER SCHEMA vault RENAME TO safe;

COMMENT ON SOURCE counter IS 'one to three';
ALTER SINK nowhere OWNER TO analyst;
GRANT USAGE ON SECRET safe."hook key" TO analyst;
GRANT SELECT ON SOURCE counter TO analyst WITH GRANT OPTION;
REVOKE DELETE ON recent FROM root;
SET ROLE analyst;
GRANT SELECT ON SOURCE counter TO PUBLIC;
RESET ROLE;
