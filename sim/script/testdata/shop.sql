-- A statement that ran twice, or not at all, would make the last one fail.
CREATE TABLE customer (id int PRIMARY KEY, region text);
CREATE TABLE sale (customer int, amount numeric, at timestamptz DEFAULT now());
CREATE MATERIALIZED VIEW per_region AS
SELECT region, count(*) AS sales, sum(amount) AS total
FROM sale LEFT JOIN customer ON customer.id = sale.customer GROUP BY region;

INSERT INTO customer VALUES (1, 'north'), (2, 'south'), (3, '');
INSERT INTO sale SELECT g % 5, g FROM generate_series(1, 40) g;

SET streaming_parallelism = 3;
CREATE MATERIALIZED VIEW best AS SELECT region FROM per_region ORDER BY total DESC, region LIMIT 2;

BEGIN;
UPDATE sale SET amount = amount + 1;
UPDATE customer SET region = 'west' WHERE id = 2;
COMMIT;

CREATE TABLE large_sale AS SELECT customer, amount FROM sale WHERE amount > 31;
DELETE FROM sale WHERE amount > 31;
INSERT INTO sale VALUES (1, 5);

SELECT 1 / ((SELECT sum(total) FROM per_region) = 500 AND (SELECT count(*) FROM large_sale) = 10)::int;
