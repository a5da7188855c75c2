# What the examples' scripts share.
set -euo pipefail
cd "$(dirname "$0")"

sql() { psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 "$@"; }
freshet() { sql --dbname "${FRESHET_URL:-postgres://root@127.0.0.1:4566/dev}" "$@"; }

# await COMMAND... waits for up to a minute until the command prints something.
await() {
    local deadline=$((SECONDS + 60))
    until [[ -n $("$@") ]]; do
        ((SECONDS < deadline)) || { echo "nothing came of: $*" >&2; exit 1; }
        sleep 0.2
    done
}
