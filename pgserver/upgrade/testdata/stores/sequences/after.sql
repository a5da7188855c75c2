INSERT INTO numbered (n) VALUES (3) RETURNING *;
-- error: 428C9
INSERT INTO numbered (a) VALUES (1);
SELECT nextval('ring'), nextval('unused'), uuid_nil();
