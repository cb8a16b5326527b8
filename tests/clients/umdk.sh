#!/usr/bin/env bash
# Runs UMDK's own urma_sample and urma_perftest, unmodified, across two hosts. Nobody packages them,
# so UMDK names the folder that has them; docs/urma.md gives the release.
# usage: UMDK=FOLDER umdk.sh FAUXNIC
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=../support/script_helpers.sh
source "$here/../support/script_helpers.sh"

(($# == 1)) || fail "usage: UMDK=FOLDER umdk.sh FAUXNIC"
if [[ -z ${UMDK:-} ]]; then
  echo "skipped: UMDK doesn't name a folder with urma_sample and urma_perftest"
  exit 77
fi
[[ -x $UMDK/urma_sample && -x $UMDK/urma_perftest ]] || fail "$UMDK lacks urma_sample or urma_perftest"
PATH=$(realpath "$UMDK"):$(dirname "$(realpath "$1")"):$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The server ends at a byte on its input. With events it first needs one more message, which a
# second client would have to send, so then it is killed.
sample_pair() {
  local port server
  port=$(free_port)
  rm -f input
  mkfifo input
  FAUXNIC_HOST=1 stdbuf -oL urma_sample -d faux0 -p "$port" "$@" <>input >server 2>&1 &
  server=$!
  fauxnic wait --listening "127.0.0.2:$port" --timeout 60s
  urma_sample -d faux0 -p "$port" "$@" -i 127.0.0.2
  if [[ $* == *-e* ]]; then kill "$server"; else echo >input && wait "$server"; fi
}

perftest_pair() {
  local port
  port=$(free_port)
  FAUXNIC_HOST=1 urma_perftest "$@" -d faux0 -P "$port" --bind_ip 127.0.0.2 >server 2>&1 &
  call_server $! "127.0.0.2:$port" urma_perftest "$@" -d faux0 -P "$port" -S 127.0.0.2
}
export -f free_port call_server sample_pair perftest_pair

across_two_hosts() {
  expect_status 0 fauxnic run --hosts 2 --set nic.profile=ub --timeout 120s --require-traffic \
    --result result.json -- bash -euo pipefail -c '"$@"' - "$@"
  expect_json result.json '[.flows[] | select(.messages > 0) | .src + .dst] | unique == [1]'
}

sample() {
  across_two_hosts sample_pair "$@"
  expect_text out '^Msg read: hello,this is user'
  expect_text out '^Response received: Send response from server'
  expect_text server '^Msg received: Send message from user'
  echo "passed: urma_sample $*"
}

# Its one row of results starts with the size and the number of iterations.
perftest() {
  across_two_hosts perftest_pair "$@" -n 1000
  expect_text out '^ *[0-9]+ +1000 +[0-9.]+ '
  echo "passed: urma_perftest $*"
}

sample -m 0
sample -m 1
sample -m 0 -e
sample -m 1 -e

# The modes are RM, RC and UM, which has only sends.
for test in {send,write,read,atomic}_{lat,bw}; do
  for mode in 0 1; do perftest "$test" -p "$mode"; done
done
perftest send_lat -p 2
# A receive for every send, or a server that falls behind would lose some and wait for ever.
perftest send_bw -p 2 -s 4096 --jfr_depth 1024
perftest send_lat -e
perftest write_bw -b
