DELETE FROM spans WHERE id % 7 = 0 OR id BETWEEN 100 AND 120;
UPDATE spans SET hi = hi + 4 WHERE id % 11 = 0;
UPDATE points SET x = x + 1 WHERE id % 3 = 0;
INSERT INTO spans VALUES (200, 1, 40, 60);
