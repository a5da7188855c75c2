-- The release that wrote this store had no other default.
SET default_conflict_action = 'overwrite';

-- What was run to write store.zip, whose plans name their state layouts and functions.
CREATE TABLE item (id int PRIMARY KEY, kind int, name text);
CREATE TABLE kinds (kind int PRIMARY KEY, label text);
INSERT INTO item SELECT g, g % 3, 'Item ' || g FROM generate_series(1, 12) g;
INSERT INTO kinds VALUES (0, 'none'), (1, 'one');
CREATE MATERIALIZED VIEW totals AS SELECT label, count(*), min(lower(name)) FROM item LEFT JOIN kinds USING (kind) GROUP BY label;
CREATE MATERIALIZED VIEW newest AS SELECT id FROM item ORDER BY id DESC LIMIT 2;
