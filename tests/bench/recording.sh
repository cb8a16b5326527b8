#!/usr/bin/env bash
# Measures what recording adds to a post and to a poll, and checks the target. It needs the tests'
# programs, in the build folder of that fauxnic. usage: recording.sh PATH_OF_FAUXNIC
set -euo pipefail

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
timer=$test_programs/call_timer

on_fauxnic() { "$fauxnic" run --hosts 2 --timeout 120s --require-traffic "$@"; }

# time_of CALL FILE
time_of() { awk -v call="$1" '$1 == call { print $2 }' "$2" | middle; }

# The collector needs a processor too, which this shows. usage: message_rate [OPTION...]
message_rate() {
  on_fauxnic "$@" -- "$pair" ib_write_bw -s 8 -n 500000 -F | awk '$1 == 8 { print $5 }'
}

for ((run = 0; run < repeats; run++)); do
  on_fauxnic -- "$timer" >>"$scratch/plain"
  on_fauxnic --record "$scratch/trace.jsonl" -- "$timer" >>"$scratch/recorded"
done

printf '%-34s %9s %9s %9s   %s\n' 'ns a call' plain recorded added target
for call in ibv_post_send ibv_wr_complete ibv_post_recv ibv_poll_cq ibv_start_poll; do
  plain=$(time_of $call "$scratch/plain")
  recorded=$(time_of $call "$scratch/recorded")
  added=$(awk "BEGIN { print $recorded - $plain }")
  printf '%-34s %9.0f %9.0f %9.0f   ' $call "$plain" "$recorded" "$added"
  judge "$added" '<' 200
done
printf '\n%-34s %9.2f %9.2f\n' 'ib_write_bw, 8 B, million/s' "$(median message_rate)" \
  "$(median message_rate --record "$scratch/trace.jsonl")"
((missed == 0))
