SET client_min_messages = warning;
DROP SCHEMA IF EXISTS fraud CASCADE;
CREATE SCHEMA fraud;
SET search_path = fraud;

\getenv key SIGNING_KEY
CREATE SECRET signing_key WITH (backend = 'meta') AS :'key';

-- A sender repeats a request that got no answer. The key makes that harmless.
CREATE TABLE payments (id text PRIMARY KEY, card text, country text, amount numeric, at timestamptz)
WITH (connector = 'webhook')
VALIDATE SECRET signing_key AS secure_compare(headers->>'x-signature', encode(hmac(signing_key, payload, 'sha256'), 'hex'));

CREATE MATERIALIZED VIEW alerts AS
SELECT later.id AS payment, later.card, 'used in ' || earlier.country || ' and then in ' || later.country AS reason
FROM payments earlier JOIN payments later ON later.card = earlier.card
WHERE later.country <> earlier.country AND later.at > earlier.at AND later.at < earlier.at + INTERVAL '10 minutes'
UNION ALL
SELECT id, card, 'a large amount' FROM payments WHERE amount >= 5000;
