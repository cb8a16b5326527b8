#!/usr/bin/env bash
# Checks that `--frames` can give the machine's own frame numbers. Only CAP_SYS_ADMIN may read them,
# so this is skipped without it. usage: pagemap.sh FAUXNIC REGISTER_PAGES
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" run --set nic.host.frames=pagemap --frames "$scratch/frames.csv" -- "$2" 123 1000000 >"$scratch/out"
if grep -qx 0x0 "$scratch/out"; then exit 77; fi
diff <(tail -n +2 "$scratch/out") <(tail -n +2 "$scratch/frames.csv" | cut -d, -f5)
