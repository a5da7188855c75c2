CREATE TABLE bins (id int PRIMARY KEY, label text UNIQUE);
INSERT INTO bins VALUES (1, 'a'), (2, 'b');
TRUNCATE bins;
-- The old rows are dropped once nobody may read them.
SELECT pg_sleep(5);
INSERT INTO bins VALUES (1, 'b'), (3, 'c');
TRUNCATE bins;
INSERT INTO bins VALUES (3, 'a');
