#!/usr/bin/env bash
# Measures live SRD and URMA programs beside RC on the same NIC, and checks the targets. URMA's part
# needs UMDK, the folder that has urma_perftest.
# usage: jetties.sh PATH_OF_FAUXNIC
set -euo pipefail

UMDK=${UMDK:+$(realpath -e "$UMDK")}
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=../support/script_helpers.sh
source "$here/../support/script_helpers.sh"

turns=$scratch/turns

urma_pair() {
  local port
  port=$(free_port)
  FAUXNIC_HOST=1 "$UMDK/urma_perftest" "$@" -d faux0 -P "$port" --bind_ip 127.0.0.2 >/dev/null &
  call_server $! "127.0.0.2:$port" "$UMDK/urma_perftest" "$@" -d faux0 -P "$port" -S 127.0.0.2
}
export -f free_port call_server urma_pair

# rate PROFILE INTERFACE COMMAND...: thousands of messages a second.
rate() {
  "$fauxnic" run --hosts 2 --timeout 120s --require-traffic \
    --set "nic.profile=$1" --set "nic.identity.interface=$2" -- "${@:3}" |
    awk '$1 ~ /^[0-9]+$/ && NF >= 5 { print $5 * 1000 }'
}

# Each takes OPERATION and perftest's arguments. EFA signals every request, so RC does too.
srd() { rate efa efa "$pair" "ib_$1_bw" -F -c SRD -Q 1 "${@:2}"; }
rc_beside_srd() { rate efa verbs "$pair" "ib_$1_bw" -F -Q 1 "${@:2}"; }
urma() { rate ub urma bash -c 'urma_pair "$@"' - "$1_bw" -Q 100 "${@:2}"; }
rc_beside_urma() { rate ub verbs "$pair" "ib_$1_bw" -F -Q 100 "${@:2}"; }

# compare KIND OPERATION SIZE COUNT. The two take turns, so that the machine's moods hit both.
compare() {
  local run ours theirs ratio
  for ((run = 0; run < repeats; run++)); do
    ours=$("$1" "$2" -s "$3" -n "$4")
    theirs=$("rc_beside_$1" "$2" -s "$3" -n "$4")
    awk "BEGIN { print $ours, $theirs, $ours / $theirs }"
  done >"$turns"
  ratio=$(median_of "$turns" 3)
  printf '%-28s %9.1f %9.1f %8.2f   ' "${1^^} $2, $3 B" "$(median_of "$turns" 1)" \
    "$(median_of "$turns" 2)" "$ratio"
  judge "$ratio" '>=' 0.75
}

printf '%-28s %9s %9s %8s   %s\n' 'thousand messages a second' jetty RC '/ RC' target
compare srd send 8 300000
compare srd send 8192 100000
compare srd read 65536 20000
if [[ -n ${UMDK:-} ]]; then
  compare urma send 8 300000
  compare urma write 8 300000
  compare urma write 65536 20000
  compare urma read 65536 20000
else
  echo "URMA is skipped: UMDK doesn't name a folder with urma_perftest"
fi
((missed == 0))
