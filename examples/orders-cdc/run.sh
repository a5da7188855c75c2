#!/usr/bin/env bash
# Mirrors a shop's orders, and keeps a revenue table in the shop's own database.
source "$(dirname "$0")/../common.sh"
export PGHOST=${PGHOST:-127.0.0.1} PGPORT=${PGPORT:-5432} PGUSER=${PGUSER:-postgres} PGDATABASE=${PGDATABASE:-postgres} PGPASSWORD=${PGPASSWORD:-none}

sql --file upstream.sql
freshet --set host="$PGHOST" --set port="$PGPORT" --set user="$PGUSER" --set database="$PGDATABASE" --file pipeline.sql
sql --command "SELECT * FROM freshet_shop.revenue ORDER BY country"

echo "Cy pays, and Bo moves to Norway:"
sql --command "UPDATE freshet_shop.orders SET status = 'paid' WHERE id = 3; UPDATE freshet_shop.customers SET country = 'NO' WHERE id = 2"
await sql --tuples-only --no-align --command "SELECT 1 FROM freshet_shop.revenue WHERE country = 'NO'"
sql --command "SELECT * FROM freshet_shop.revenue ORDER BY country"
