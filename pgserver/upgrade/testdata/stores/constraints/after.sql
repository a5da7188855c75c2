-- error: 23505
INSERT INTO strict VALUES (1, 2);
-- error: 23502
INSERT INTO strict VALUES (NULL, 2);
INSERT INTO strict VALUES (2, 2);
