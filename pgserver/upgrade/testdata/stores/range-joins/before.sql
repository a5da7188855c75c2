CREATE TABLE points (id int PRIMARY KEY, g int, x int);
CREATE TABLE spans (id int PRIMARY KEY, g int, lo int, hi int);
INSERT INTO points SELECT i, i % 2, nullif(3 * i, 30) FROM generate_series(1, 150) i;
INSERT INTO spans SELECT i, i % 2, 3 * i - 1, nullif(3 * i + i % 5, 450) FROM generate_series(1, 150) i;
CREATE MATERIALIZED VIEW inside AS
SELECT p.id, s.id AS span FROM points p FULL JOIN spans s ON x >= lo AND (hi IS NULL OR x < hi);
CREATE MATERIALIZED VIEW covered AS
SELECT id FROM points p WHERE EXISTS (SELECT FROM spans s WHERE x BETWEEN lo AND hi AND s.id <> p.id);
CREATE MATERIALIZED VIEW above AS SELECT id, x > (SELECT avg(lo) FROM spans s WHERE s.g = p.g) AS high FROM points p;
CREATE MATERIALIZED VIEW nearest AS SELECT p.id, lo FROM points p ASOF JOIN spans s ON x >= lo;
