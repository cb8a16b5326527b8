#!/usr/bin/env bash
# Measures a replay of small writes, and checks the targets. usage: replay.sh PATH_OF_FAUXNIC
set -euo pipefail

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# Prints thousands of operations a CPU second, and the peak memory in MB. usage: measure COUNT
measure() {
  command time -f '%U %S %M' -o usage timeout 600 "$fauxnic" replay "$1.zst" >/dev/null
  awk -v count="$1" '{ print count / ($1 + $2) / 1e3, $3 / 1e3 }' usage
}

for count in 1000000 10000000; do
  "$fauxnic" sim "$here/scenarios/small_writes.toml" --set flow.writes.count=$count --record $count.zst >/dev/null
done
for ((run = 0; run < repeats; run++)); do measure 1000000; done >short
read -r _ long_peak < <(measure 10000000)

echo "replay of 8 B writes: $(median_of short 2) MB for a million, $long_peak MB for ten million"
bound '  thousand operations a CPU second' '>=' 300 median_of short 1
bound '  memory, ten million against one' '<=' 1.1 awk "BEGIN { print $long_peak / $(median_of short 2) }"
((missed == 0))
