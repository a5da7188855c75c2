-- What is run on a copy of store.zip. It changes what every operator has kept.
ALTER MATERIALIZED VIEW running RESUME;
ALTER TABLE kept RESUME;
ALTER MATERIALIZED VIEW unfilled SET BACKFILL_RATE_LIMIT = DEFAULT;
ALTER MATERIALIZED VIEW replaced SET BACKFILL_RATE_LIMIT = DEFAULT;
WAIT;
DELETE FROM typed WHERE i2 IN (-1, -2);
INSERT INTO typed SELECT * FROM typed;
DELETE FROM item WHERE id IN (1, 5, 8, 120, 149, 150);
UPDATE item SET kind = 9, price = price * 2 WHERE id % 13 = 0;
INSERT INTO item (id, kind, price, weight, name) VALUES (2, 3, 0.5, 0.1, 'again'), (200, 1, 500, 1, 'new');
INSERT INTO side.kinds VALUES (2, NULL), (4, 'four');
DELETE FROM side.kinds WHERE kind = 1;
DELETE FROM heap WHERE kind = 1;
INSERT INTO heap VALUES (2, '2300-01-01Z');
FLUSH;
INSERT INTO click VALUES ('2020-01-01 09:01:30', 1, 40), ('2020-01-01 09:01:40', 2, 5);
FLUSH;
INSERT INTO click VALUES ('2020-01-01 09:00:00', 1, 99);
INSERT INTO click VALUES ('2020-01-01 10:00:00', 1, 60);
INSERT INTO kept VALUES ('third');
INSERT INTO cart VALUES (3, '2020-01-02 12:00');
FLUSH;
-- await: 3|ebb flow again
SELECT * FROM spelled;
-- error: 23505
INSERT INTO item (id, name) VALUES (999, md5('3'));
SELECT id, price FROM item WHERE kind = 9 ORDER BY id;
SELECT has_table_privilege('ann', 'item', 'SELECT'), obj_description('item'::regclass, 'pg_class');
