CREATE TABLE strict (id int PRIMARY KEY, n int);
INSERT INTO strict VALUES (1, 1);
