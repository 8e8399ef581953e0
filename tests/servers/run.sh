#!/usr/bin/env bash
# Starts the servers in a new folder, runs this folder's tests against them, and stops them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

folder=$(mktemp -d)
chmod 711 "$folder" # under root, PostgreSQL runs as another user
.venv/bin/python infra/servers.py "$folder" &
servers=$!
finish() {
    status=$?
    kill "$servers" 2>/dev/null || true
    wait
    if [ "$status" = 0 ]; then rm -r "$folder"; else tail -n 20 "$folder"/logs/*; fi
}
trap finish EXIT
until [ -f "$folder/client.env" ]; do
    kill -0 "$servers"
    sleep 1
done

PLANTCAST_TEST_SERVERS=$folder \
    PLANTCAST_TEST_POSTGRES_URL=$(sed -n 's/^PLANTCAST_OPTUNA_URL=//p' "$folder/client.env") \
    .venv/bin/pytest -q tests/servers "$@"
