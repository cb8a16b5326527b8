#!/usr/bin/env bash
# Programs get the same faults, and survive the same deaths, forks and stops, on DMA's slower path.
# usage: slow_dma.sh FAUXNIC VERBS_TESTS TURNS_UNDUMPABLE
set -euo pipefail

# shellcheck source=../support/script_helpers.sh
source "$(dirname "$0")/../support/script_helpers.sh"
# shellcheck source=lasting_fabrics.sh
source "$(dirname "$0")/lasting_fabrics.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

expect_status 0 forbidding eperm "$2" --gtest_filter='Memory.*:Fetches.*:Processes.*:Paging.*:Regions.DeviceMemory*:Xrc.*:-*LimitOf256*'
expect_text err 'DMA takes a slower path'
expect_status 0 forbidding old "$2" --gtest_filter='Memory.*:Processes.*MainThread*'
expect_text err 'DMA takes a slower path'

unprivileged=()
if ((EUID == 0)); then unprivileged=(setpriv --bounding-set -sys_ptrace); fi
expect_status 0 "${unprivileged[@]}" "$1" run --hosts 2 --timeout 60s -- "$3"
expect_slow_path_said_once err
