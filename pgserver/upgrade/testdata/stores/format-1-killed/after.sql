-- What is run on a copy of store.zip. It lets the unfinished work finish, and then writes and retracts.
SELECT name, state FROM freshet.jobs WHERE name = 'first_wins';
ALTER TABLE first_wins RESUME;
ALTER MATERIALIZED VIEW homeless SET RESOURCE_GROUP = DEFAULT;
ALTER MATERIALIZED VIEW half_filled SET BACKFILL_RATE_LIMIT = DEFAULT;
ALTER MATERIALIZED VIEW replaced SET BACKFILL_RATE_LIMIT = DEFAULT;
ALTER TABLE bulk.half_loaded SET SOURCE_RATE_LIMIT = DEFAULT;
ALTER TABLE swapped RESET OFFSETS TO ('a.json' = 0);
WAIT;
-- await: 200|20100
SELECT count(*), sum(n) FROM bulk.half_loaded;
-- await: 9;10000
SELECT id FROM swapped ORDER BY id;
-- await: 3
SELECT count(*) FROM notes;
-- await: 6
SELECT count(*) FROM event_log;
-- await: 5
SELECT sum(count) FROM hourly;
-- await: closed
SELECT what FROM side.audit WHERE id = 2;

DELETE FROM item WHERE id IN (1, 4, 5, 44);
UPDATE item SET kind = 4, price = price * 2, name = 'changed' WHERE id % 12 = 0;
INSERT INTO item (id, kind, price, name) VALUES (100, NULL, 1, 'new');
DELETE FROM bulk.numbers WHERE n % 50 = 0;
UPDATE bulk.wide SET turn = -turn;
UPDATE counter SET n = n + 1 WHERE id = 1;
INSERT INTO first_wins VALUES (2, 'ignored'), (3, 'third');
INSERT INTO versioned VALUES (1, 'fourth', 4), (2, 'first', 1);
UPDATE booking SET pinned = NOT pinned WHERE id < 3;
INSERT INTO booking (id, starts) VALUES (5, '2001-01-01Z');
INSERT INTO journal VALUES (-2, 'after the upgrade');
INSERT INTO click VALUES (1, '2020-01-01 09:01:25', 50);
INSERT INTO click VALUES (2, '2020-01-01 10:00:00', 60);
-- error: 23502
INSERT INTO emptied (id) VALUES (1);
-- error: 22001
INSERT INTO item (id, name) VALUES (101, repeat('x', 41));
FLUSH;

SELECT id, turn, md5(filling) FROM bulk.wide;
SELECT count(*), sum(ids_of) FROM ids_of(4);
SELECT taxed(10), col_description('item'::regclass, 3), has_table_privilege('ann', 'item', 'SELECT WITH GRANT OPTION'),
    has_database_privilege('ann', 'dev', 'TEMPORARY'), pg_has_role('ann', 'readers', 'MEMBER');
SELECT rolvaliduntil FROM pg_roles WHERE rolname = 'ann';
-- await: account|running|0;app|running|0;audit|running|0;to_journal|running|0;to_lines|running|0;to_names|running|0;to_totals|running|0
SELECT name, state, coalesce(backlog_bytes, 0) FROM freshet.transfers ORDER BY name;
