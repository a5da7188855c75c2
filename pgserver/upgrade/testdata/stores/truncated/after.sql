INSERT INTO bins VALUES (1, 'c');
-- error: 23505
INSERT INTO bins VALUES (2, 'a');
SELECT id FROM bins WHERE label = 'c';
TRUNCATE bins;
INSERT INTO bins VALUES (3, 'b');
