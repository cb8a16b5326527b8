#!/usr/bin/env bash
# Runs the server and the client of a test program that takes `-p PORT`, and fails if either does:
#
#   fauxnic run --hosts 2 -- examples/pair.sh ibv_rc_pingpong -g 0
#
# The client is on host 0, and the server on SERVER_HOST (default 1).
set -euo pipefail

server_host=${SERVER_HOST:-1}
address=127.0.0.$((server_host + 1))

# TCP ports are shared by all hosts and all fabrics. This range is below the ephemeral one.
port=$((10000 + $$ % 20000))
while [[ -n $(ss -Hatn "sport = :$port") ]]; do port=$((10000 + RANDOM % 20000)); done

server_output=$(mktemp)
trap 'jobs -p | xargs -r kill 2>/dev/null || true; rm -f "$server_output"' EXIT
FAUXNIC_HOST=$server_host "$@" -p "$port" >"$server_output" 2>&1 &
server=$!
# A server that has ended will never listen.
until fauxnic wait --listening "$address:$port" --timeout 1s 2>/dev/null; do
  if (($? != 1)) || ! kill -0 "$server" 2>/dev/null; then break; fi
done

status=0
FAUXNIC_HOST=0 "$@" -p "$port" "$address" || status=$?
if ((status != 0)); then kill "$server" 2>/dev/null || true; fi
wait "$server" || status=$((status == 0 ? $? : status))
if ((status != 0)) || [[ -n ${SHOW_SERVER:-} ]]; then sed 's/^/server: /' "$server_output"; fi
exit "$status"
