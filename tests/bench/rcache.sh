#!/usr/bin/env bash
# Sets a hit in the registration cache against one in UCX's, and checks the target. It needs the
# tests' programs, in the build folder of that fauxnic. usage: rcache.sh PATH_OF_FAUXNIC
set -euo pipefail

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
timer=$test_programs/rcache_timer
times=$scratch/times

printf '%-34s %9s %9s %9s   %s\n' 'CPU ns for a hit and its release' fauxnic UCX ratio target
for regions in 1 64 1024 16384; do
  for ((run = 0; run < repeats; run++)); do "$timer" "$regions"; done |
    awk '{ print $1, $2, $1 / $2 }' >"$times"
  ratio=$(median_of "$times" 3)
  printf '%-34s %9.1f %9.1f %9.2f   ' "among $regions regions" "$(median_of "$times" 1)" \
    "$(median_of "$times" 2)" "$ratio"
  judge "$ratio" '<=' 1
done
((missed == 0))
