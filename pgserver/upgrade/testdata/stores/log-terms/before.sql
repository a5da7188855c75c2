-- The first store whose log entries are records of version 2, named by their term.
CREATE TABLE readings (id int PRIMARY KEY, amount int);
CREATE MATERIALIZED VIEW total AS SELECT sum(amount) AS amount FROM readings;
INSERT INTO readings VALUES (1, 10), (2, 20);
FLUSH;
