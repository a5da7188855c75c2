SET client_min_messages = warning;
DROP SCHEMA IF EXISTS web CASCADE;
CREATE SCHEMA web;
SET search_path = web;

-- A click may come up to five seconds out of order.
CREATE SOURCE clicks (visitor text, page text, at timestamptz, WATERMARK FOR at AS at - INTERVAL '5 seconds')
WITH (connector = 'kafka', properties.bootstrap.server = :'kafka', topic = 'clicks')
FORMAT PLAIN ENCODE JSON;

CREATE MATERIALIZED VIEW page_views AS
SELECT window_start AS minute, page, count(*) AS views, count(DISTINCT visitor) AS visitors
FROM TUMBLE(clicks, at, INTERVAL '1 minute')
GROUP BY window_start, page
EMIT ON WINDOW CLOSE;

-- A closed window never changes, so each is one plain message.
CREATE SINK page_views_to_kafka FROM page_views
WITH (connector = 'kafka', properties.bootstrap.server = :'kafka', topic = 'page_views')
FORMAT PLAIN ENCODE JSON;
