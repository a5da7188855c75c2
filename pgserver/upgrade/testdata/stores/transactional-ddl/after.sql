CREATE TABLE abandoned (name text);
INSERT INTO item VALUES (13, 1, 7);
DELETE FROM item WHERE id < 3;
SELECT * FROM by_kind ORDER BY kind;
