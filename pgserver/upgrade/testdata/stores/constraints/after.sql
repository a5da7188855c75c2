-- error: 23505
INSERT INTO strict VALUES (1, 2);
-- error: 23502
INSERT INTO strict VALUES (NULL, 2);
INSERT INTO strict VALUES (2, 2);
-- error: 23505
INSERT INTO ruled VALUES (2, 'a', 1);
-- error: 23514
INSERT INTO ruled VALUES (2, 'b', 0);
-- error: 23514
ALTER TABLE ruled VALIDATE CONSTRAINT small;
INSERT INTO ruled VALUES (1, 'b', 1) ON CONFLICT ON CONSTRAINT by_id DO UPDATE SET n = 2;
-- error: 23505
INSERT INTO late VALUES (1);
SELECT conname, contype, convalidated FROM pg_constraint ORDER BY conname;
