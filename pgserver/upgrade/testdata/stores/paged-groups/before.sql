CREATE TABLE readings (id int PRIMARY KEY, sensor int, level int, price numeric);
INSERT INTO readings SELECT i, 1, nullif(i * 37 % 211, 5), (i % 150) / 4.0 FROM generate_series(1, 300) i;
CREATE MATERIALIZED VIEW spread AS
  SELECT sensor, min(level), mode() WITHIN GROUP (ORDER BY level), percentile_cont(0.5) WITHIN GROUP (ORDER BY level)
  FROM readings GROUP BY sensor;
CREATE MATERIALIZED VIEW prices AS SELECT sum(DISTINCT price) AS total FROM readings;
CREATE MATERIALIZED VIEW middle AS SELECT id FROM readings ORDER BY level, id OFFSET 140 LIMIT 5;
CREATE MATERIALIZED VIEW trends AS
  SELECT id, sum(price) OVER w AS total, max(level) OVER w AS highest, dense_rank() OVER w AS place,
    lag(level, 2 IGNORE NULLS) OVER w AS earlier
  FROM readings WINDOW w AS (ORDER BY id);
