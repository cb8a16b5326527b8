#!/usr/bin/env bash
# Checks that scenarios give one digest in many runs of each program, such as a debug and a release
# build. usage: repeatability.sh RUNS FAUXNIC...
set -euo pipefail

root=$(dirname "$0")/../..

check() {
  local program run digests
  digests=$(for program in "${programs[@]}"; do
    for ((run = 0; run < runs; run++)); do "$program" sim "$@" --result - | jq -r .digest; done
  done | uniq -c | xargs)
  echo "$digests: $*"
  [[ $digests =~ ^$((runs * ${#programs[@]}))\ [0-9a-f]{16}$ ]]
}

runs=$1
programs=("${@:2}")
check "$root/examples/scenarios/incast.toml" --set network.pfc.pause_above=60KiB
check "$root/examples/scenarios/datacentre.toml" --seed 7 --set workload.0.arrivals_until=10us
check "$root/examples/scenarios/all_reduce.toml" --set workload.0.size=512KiB --set network.loss=0.001
