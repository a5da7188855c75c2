#!/usr/bin/env bash
# Counts each page's views by the minute. The clicks close the first minute, and leave the second open.
source "$(dirname "$0")/../common.sh"
kafka=${KAFKA:-127.0.0.1:9092}
closed() { kcat -b "$kafka" -C -t page_views -e -q -X isolation.level=read_committed; }

kcat -b "$kafka" -P -t clicks -p 0 -l clicks.json
freshet --set kafka="$kafka" --file pipeline.sql
await closed
closed | sort
