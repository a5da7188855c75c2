#!/bin/sh
# Runs freshet in a container. A role that serves clients listens on all addresses, and so needs a password.
set -eu

case "${1:-}" in
start | frontend)
    : "${FRESHET_ROOT_PASSWORD:?must be set, since the image listens on all addresses}"
    command=$1
    shift
    exec freshet "$command" --listen 0.0.0.0:4566 --http 0.0.0.0:5691 "$@"
    ;;
esac
exec freshet "$@"
