#!/usr/bin/env bash
# Measures what a packet costs the simulator among few paced QPs and among many, and checks the
# target. usage: pacing.sh PATH_OF_FAUXNIC
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

here=$(realpath "$(dirname "$0")")
fauxnic=$(realpath "$1")
# shellcheck source=common.sh
source "$here/common.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Prints the data packets and the CPU seconds of one run. usage: measure QPS DURATION
measure() {
  local mean=$((80000000000 / $1))
  command time -f '%U %S' -o usage timeout 600 "$fauxnic" sim "$here/scenarios/paced.toml" \
    --set "duration=$2" --set "flow.paced.copies=$1" \
    --set "flow.paced.rate_limit=$((mean / 2))bps..$((mean * 3 / 2))bps" >output
  echo "$(awk '/^packets/ { print $2 }' output) $(awk '{ print $1 + $2 }' usage)"
}

# Making and destroying the QPs costs the same in a short run as in a long one, so the difference is
# what the packets cost. The sizes take turns, so that a change in the machine affects both.
for ((run = 0; run < repeats; run++)); do
  for qps in 64 65536; do
    echo "$(measure "$qps" 100ms) $(measure "$qps" 3s)" |
      awk '{ print ($4 - $2) / ($3 - $1) * 1e9, $4 / $3 * 1e9 }' >>"$qps"
  done
done

echo 'paced QPs on the timing wheel'
for qps in 64 65536; do
  printf '  %5d: %4.0f ns of CPU for each further packet, %4.0f with setting up\n' "$qps" \
    "$(median_of "$qps" 1)" "$(median_of "$qps" 2)"
done
bound '  65536, time against 64' '<=' 2 awk "BEGIN { print $(median_of 65536 1) / $(median_of 64 1) }"
((missed == 0))
