#!/usr/bin/env bash
# Measures what a packet costs the simulator among few paced QPs and among many, and checks the
# target. usage: pacing.sh PATH_OF_FAUXNIC
set -euo pipefail

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# Prints the data packets and the CPU seconds of one run. usage: measure PROFILE QPS DURATION
measure() {
  local mean=$((80000000000 / $2))
  command time -f '%U %S' -o usage timeout 600 "$fauxnic" sim "$here/scenarios/paced.toml" \
    --set "nic.profile=$1" --set "flow.paced.copies=$2" --set "duration=$3" \
    --set "flow.paced.rate_limit=$((mean / 2))bps..$((mean * 3 / 2))bps" >output
  echo "$(awk '/^packets/ { print $2 }' output) $(awk '{ print $1 + $2 }' usage)"
}

# Making and destroying the QPs costs the same in a short run as in a long one, so the difference is
# what the packets cost. The sizes take turns, so that a change in the machine affects both.
compare() {
  local run qps short long
  rm -f 64 65536
  for ((run = 0; run < repeats; run++)); do
    for qps in 64 65536; do
      short=$(measure "$1" "$qps" 100ms)
      long=$(measure "$1" "$qps" 2s)
      awk '{ print ($4 - $2) / ($3 - $1) * 1e9, $4 / $3 * 1e9 }' <<<"$short $long" >>"$qps"
    done
  done
  echo "paced QPs on the timing wheel, $1"
  for qps in 64 65536; do
    printf '  %5d: %4.0f ns of CPU for each further packet, %4.0f with setting up\n' "$qps" \
      "$(median_of "$qps" 1)" "$(median_of "$qps" 2)"
  done
  ratio=$(awk "BEGIN { print $(median_of 65536 1) / $(median_of 64 1) }")
}

# Only without caches is a packet the same work at both sizes. With them, each of the larger run's
# also misses up to four times, and the model has those reads to time.
compare ideal
bound '  65536, time against 64' '<=' 2 echo "$ratio"
compare generic
printf '%-34s %9.2f\n' '  65536, time against 64' "$ratio"
((missed == 0))
