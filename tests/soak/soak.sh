#!/usr/bin/env bash
# Runs 64 processes on eight hosts amid kills and faults, and checks that the fabric doesn't grow.
# usage: soak.sh PATH_OF_FAUXNIC PATH_OF_SUPERVISOR SECONDS [SEED]
set -euo pipefail
export LC_ALL=C

fauxnic=$(realpath "$1")
supervisor=$(realpath "$2")
seconds=$3
seed=${4:-1}
# shellcheck source=../support/script_helpers.sh
source "$(dirname "$0")/../support/script_helpers.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

descriptors_of() { find "$1/fd/" -mindepth 1 2>/dev/null | wc -l; }
has_at_most() { (($(descriptors_of "$1") <= $2)); }

# Runs within the fabric. After each part, that must close all that it opened for the programs.
soak_in_parts() {
  local fabric part at_first
  fabric=/proc/$(pgrep -P "$PPID" fauxnic-fabric)
  ibv_devinfo >/dev/null
  at_first=$(descriptors_of "$fabric")
  for part in 1 2 3 4; do
    "$1" 8 64 $(($2 / 4)) $((4 * $3 + part)) >>totals || return
    eventually has_at_most "$fabric" "$at_first"
    awk '/^RssAnon/ { print $2 }' "$fabric/status" >>sizes
  done
}
export -f soak_in_parts descriptors_of has_at_most eventually fail

# A fault that never fires fails the run.
"$fauxnic" run --hosts 8 --seed "$seed" --quiet --timeout "$((seconds + 250))s" \
  --fault drop:probability=0.002 --fault corrupt:probability=0.002 \
  --fault duplicate:probability=0.002 --fault reorder:probability=0.002 \
  --fault delay:probability=0.001 --fault qp-error:probability=0.0001 \
  --fault link-down:probability=0.0001,for=100us \
  -- bash -c 'soak_in_parts "$@"' - "$supervisor" "$seconds" "$seed"

jq -cs 'map(to_entries) | add | group_by(.key) | map({(.[0].key): map(.value) | add}) | add' totals | tee sum
echo "the fabric's private kB after each quarter: $(paste -sd, sizes)"
expect_json sum '.requests > 0 and .checked_bytes > 0 and .kills > 0 and .broken_connections > 0'
awk 'NR == 1 { first = $1 } END { exit $1 > first + 4096 }' sizes || fail "the fabric has grown by over 4 MiB"
