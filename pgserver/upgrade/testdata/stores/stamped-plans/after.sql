-- What is run on a copy of store.zip. It changes what each operator has kept.
DELETE FROM item WHERE id IN (1, 12);
INSERT INTO kinds VALUES (2, 'two');
DELETE FROM kinds WHERE kind = 0;
FLUSH;
