-- The application's own database.
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS freshet_shop CASCADE;
CREATE SCHEMA freshet_shop;
SET search_path = freshet_shop;

CREATE TABLE customers (id int PRIMARY KEY, name text, country text);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customers, status text, amount numeric(10, 2));
-- Freshet keeps this one current.
CREATE TABLE revenue (country text PRIMARY KEY, orders bigint, total numeric);

INSERT INTO customers VALUES (1, 'Ada', 'GB'), (2, 'Bo', 'SE'), (3, 'Cy', 'GB');
INSERT INTO orders VALUES (1, 1, 'paid', 30.00), (2, 2, 'paid', 12.50), (3, 3, 'open', 99.00);
