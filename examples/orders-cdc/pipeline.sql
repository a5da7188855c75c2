SET client_min_messages = warning;
DROP SCHEMA IF EXISTS shop CASCADE;
CREATE SCHEMA shop;
SET search_path = shop;

\getenv password PGPASSWORD
CREATE SECRET app_password WITH (backend = 'meta') AS :'password';

CREATE SOURCE app WITH (
    connector = 'postgres-cdc', hostname = :'host', port = :'port', database.name = :'database', schema.name = 'freshet_shop',
    username = :'user', password = SECRET app_password
);
CREATE TABLE customers (*) FROM app TABLE 'customers';
CREATE TABLE orders (*) FROM app TABLE 'orders';

CREATE MATERIALIZED VIEW revenue AS
SELECT country, count(*) AS orders, sum(amount) AS total
FROM orders JOIN customers ON customers.id = customer_id
WHERE status = 'paid'
GROUP BY country;

CREATE SINK revenue_to_app FROM revenue WITH (
    connector = 'postgres', host = :'host', port = :'port', database = :'database', schema = 'freshet_shop', table = 'revenue',
    user = :'user', password = SECRET app_password, type = 'upsert', primary_key = 'country'
);
