-- A migration that has committed, and one that has left only its reserved ids in the log.
BEGIN;
CREATE TABLE item (id int PRIMARY KEY, kind int);
INSERT INTO item SELECT g, g % 3 FROM generate_series(1, 12) g;
ALTER TABLE item ADD COLUMN price int DEFAULT 5;
CREATE MATERIALIZED VIEW by_kind AS SELECT kind, sum(price) AS total FROM item GROUP BY kind;
COMMIT;
BEGIN;
CREATE TABLE abandoned (id int);
ROLLBACK;
