INSERT INTO readings VALUES (3, 30);
DELETE FROM readings WHERE id = 1;
SELECT amount FROM total;
