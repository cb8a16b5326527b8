#!/usr/bin/env bash
# Runs unmodified RDMA programs on the emulated NIC. usage: demo.sh [PATH_OF_FAUXNIC]
set -euo pipefail

fauxnic=${1:-fauxnic}
pair=$(dirname "$0")/pair.sh

show() {
  printf '\n$ fauxnic run %s\n' "$*"
  "$fauxnic" run --timeout 60s "$@"
}

show -- ibv_devinfo
show --hosts 2 --require-traffic -- "$pair" ibv_rc_pingpong -g 0 -c
show --hosts 2 --require-traffic -- "$pair" ib_send_lat -F
show --hosts 2 --require-traffic -- "$pair" ib_write_bw -F
