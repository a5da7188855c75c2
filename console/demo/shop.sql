-- A shop. Orders stream in, are priced, and are summed up in several ways.

CREATE TABLE products (id int PRIMARY KEY, name text, category text, price numeric);
CREATE TABLE orders (id bigint PRIMARY KEY, product int, city text, quantity int, placed_at timestamptz);

INSERT INTO products
SELECT n,
       (ARRAY['oak', 'copper', 'linen', 'slate', 'cedar'])[1 + n % 5] || ' ' ||
       (ARRAY['lamp', 'kettle', 'stool', 'planter', 'mirror', 'tray', 'bench', 'clock'])[1 + n % 8],
       (ARRAY['home', 'kitchen', 'home', 'garden', 'bath', 'kitchen', 'garden', 'office'])[1 + n % 8],
       9.50 + n * 7 % 90
FROM generate_series(0, 39) n;

CREATE MATERIALIZED VIEW sales AS
SELECT orders.id, name, category, city, quantity * price AS amount, placed_at
FROM orders JOIN products ON products.id = orders.product;

CREATE MATERIALIZED VIEW city_revenue AS
SELECT city, count(*) AS orders, sum(amount) AS revenue FROM sales GROUP BY city;

CREATE MATERIALIZED VIEW best_sellers AS
SELECT name, sum(amount) AS revenue FROM sales GROUP BY name ORDER BY revenue DESC, name LIMIT 5;

CREATE MATERIALIZED VIEW big_sales AS
SELECT id, name, city, amount FROM sales WHERE amount > 380;

CREATE SINK archive FROM orders WITH (connector = 'blackhole');

-- Last year's visits, for a new view to backfill from. It is throttled so that there is time to watch.

CREATE TABLE visits (id int PRIMARY KEY, product int, seconds int);
INSERT INTO visits SELECT n, n % 40, n % 300 FROM generate_series(1, 60000) n;

SET background_ddl = true;
SET streaming_parallelism_for_backfill = 2;
SET streaming_parallelism = 3;

CREATE MATERIALIZED VIEW interest WITH (backfill_rate_limit = 500) AS
SELECT category, count(*) AS visits, avg(seconds) AS seconds
FROM visits JOIN products ON products.id = visits.product GROUP BY category;
