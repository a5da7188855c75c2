-- What happened outside between the kill and after.sql. outside.json has the result.
-- upstream
ALTER ROLE locked LOGIN;
-- upstream
ALTER TABLE totals DROP CONSTRAINT few;
-- upstream
UPDATE account SET id = 20, owner = NULL WHERE id = 3;
-- upstream
DELETE FROM account WHERE id = 4;
-- upstream
UPDATE account SET owner = 'fits' WHERE id = 7;
-- upstream
INSERT INTO audit VALUES (2, 'closed');
-- kafka: events 0 f {"n": 6, "at": 1577872900000}
-- kafka: events 1 g {"n": 7, "at": 1577872910000}
