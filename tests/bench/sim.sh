#!/usr/bin/env bash
# Measures `fauxnic sim`, and checks its targets. usage: sim.sh PATH_OF_FAUXNIC
# With HTSIM=PATH of htsim_roce, that runs the same workloads, turn about with ours.
set -euo pipefail

htsim=${HTSIM:+$(realpath -e "$HTSIM")}
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# Adds the command's CPU seconds and peak megabytes to a file. usage: measure FILE COMMAND...
measure() {
  command time -f '%U %S %M' -o usage timeout 600 "${@:2}" >output
  awk '{ print $1 + $2, $3 * 1024 / 1e6 }' usage >>"$1"
}

# compare SCENARIO HOSTS LEAST_RATIO
compare() {
  local run packets seconds
  rm -f ideal cx5 peer
  for ((run = 0; run < repeats; run++)); do
    if [[ -n $htsim ]]; then
      measure peer "$htsim" -nodes "$2" -tm "$here/workloads/$1.cm" -strat ecmp_host -paths 1 -mtu 4096 \
        -linkspeed 100000 -hop_latency 1 -switch_latency 0 -q 1000 -queue_type lossless_input \
        -pfc_thresholds 12 15 -end 1000000
    fi
    measure cx5 "$fauxnic" sim "$here/scenarios/$1.toml" --set nic.profile=cx5-100g --result -
    measure ideal "$fauxnic" sim "$here/scenarios/$1.toml" --result -
  done
  packets=$(jq .totals.data_packets output)
  seconds=$(median_of ideal 1)
  echo "$1"
  for run in ideal cx5 ${htsim:+peer}; do
    awk -v name="${run/peer/htsim}" -v packets="$packets" '{
      printf "  %-6s %6.0f thousand data packets a CPU second, %4.0f MB\n", name, packets / $1 / 1000, $2 }' \
      <<<"$(median_of "$run" 1) $(median_of "$run" 2)"
  done
  bound '  cx5-100g, time against ideal' '<=' 2 awk "BEGIN { print $(median_of cx5 1) / $seconds }"
  bound '  ideal, peak MB' '<' 150 median_of ideal 2
  if [[ -n $htsim ]]; then
    bound '  ideal, speed against htsim' '>=' "$3" awk "BEGIN { print $(median_of peer 1) / $seconds }"
  fi
}

compare incast64_32M 128 5
compare perm128_32M 128 6
compare perm1024_2M 1024 15
[[ -n $htsim ]] || echo 'htsim was not run, so three targets were not checked; set HTSIM=path/of/htsim_roce'
((missed == 0))
