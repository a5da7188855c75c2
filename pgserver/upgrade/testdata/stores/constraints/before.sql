CREATE TABLE strict (id int PRIMARY KEY, n int);
INSERT INTO strict VALUES (1, 1);
CREATE TABLE ruled (id int CONSTRAINT by_id PRIMARY KEY, code text UNIQUE, n int CHECK (n > 0), old int);
INSERT INTO ruled VALUES (1, 'a', 100, 1);
ALTER TABLE ruled ADD CONSTRAINT small CHECK (n < 10) NOT VALID, DROP COLUMN old;
CREATE TABLE late (id int);
INSERT INTO late VALUES (1);
ALTER TABLE late ADD PRIMARY KEY (id);
