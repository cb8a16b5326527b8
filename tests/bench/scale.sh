#!/usr/bin/env bash
# Measures how time and memory grow with the size of the work, and checks the targets. It needs the
# tests' programs, in the build folder of that fauxnic. usage: scale.sh PATH_OF_FAUXNIC
set -euo pipefail

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# Prints the wall seconds, the CPU seconds and the peak megabytes of the largest process.
measure() {
  command time -f '%e %U %S %M' -o usage timeout 600 "$fauxnic" "$@" >output
  awk '{ print $1, $2 + $3, $4 * 1024 / 1e6 }' usage
}

qps() { measure run --hosts 2 --require-traffic -- "$test_programs/bench/many_objects" qps "$1"; }
mrs() { measure run --hosts 2 --require-traffic -- "$test_programs/bench/many_objects" mrs "$1"; }
flows() { measure sim "$here/scenarios/many_flows.toml" --set "flow.many.copies=$1" --result -; }

trace() {
  [[ -e $1.zst ]] ||
    "$fauxnic" sim "$here/scenarios/small_writes.toml" --set "flow.writes.count=$1" --record "$1.zst" >/dev/null
  measure replay "$1.zst"
}

# The sizes take turns, so that a change in the machine affects both.
# usage: tenfold LABEL WORK SMALLER_SIZE
tenfold() {
  local run
  rm -f small large
  for ((run = 0; run < repeats; run++)); do
    "$2" "$3" >>small
    "$2" $((10 * $3)) >>large
  done
  printf '%s, %d and %d: %.2f and %.2f s, %.0f and %.0f MB\n' "$1" "$3" $((10 * $3)) \
    "$(median_of small 1)" "$(median_of large 1)" "$(median_of small 3)" "$(median_of large 3)"
  bound '  time' '<=' 12 awk "BEGIN { print $(median_of large 1) / $(median_of small 1) }"
  bound '  memory' '<=' 12 awk "BEGIN { print $(median_of large 3) / $(median_of small 3) }"
}

# Prints thousands of data packets a CPU second, and the peak megabytes. usage: permutation HOSTS
permutation() {
  local usage
  usage=$(measure sim "$here/scenarios/permutation_2M.toml" --set "network.hosts=$1" --result -)
  awk -v packets="$(jq .totals.data_packets output)" '{ print packets / $2 / 1000, $3 }' <<<"$usage"
}

tenfold 'live QPs on each host' qps 2000
tenfold 'live MRs' mrs 20000
tenfold 'flows' flows 6500
tenfold 'operations of a trace' trace 200000

for ((run = 0; run < repeats; run++)); do
  for hosts in 1024 8192; do permutation $hosts >>"among$hosts"; done
done
printf 'permutation, 1024 and 8192 hosts: %.0f and %.0f thousand data packets a CPU second\n' \
  "$(median_of among1024 1)" "$(median_of among8192 1)"
bound '  8192, peak MB' '<' 1000 median_of among8192 2
bound '  8192, rate against 1024' '>=' 0.334 awk "BEGIN { print $(median_of among8192 1) / $(median_of among1024 1) }"
((missed == 0))
