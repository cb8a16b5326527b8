#!/usr/bin/env bash
# Measures live programs on fauxnic beside UCX on the same machine, and checks the targets.
# usage: live.sh PATH_OF_FAUXNIC
set -euo pipefail

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

on_fauxnic() { "$fauxnic" run --hosts 2 --timeout 120s --require-traffic -- "$@"; }

# perftest COLUMN PROGRAM ARGUMENT...
perftest() {
  on_fauxnic "$pair" "${@:2}" -F | awk -v column="$1" '$1 ~ /^[0-9]+$/ && NF >= 5 { print $column }'
}

# ucx TRANSPORTS COLUMN SCALE ARGUMENT...
ucx() {
  UCX_TLS=$1 UCX_NET_DEVICES=lo UCX_LOG_LEVEL=error SERVER_HOST=0 \
    PATH=$(dirname "$fauxnic"):$PATH timeout 120 "$pair" ucx_perftest -f -v "${@:4}" |
    awk -F, -v column="$2" -v scale="$3" '$1 ~ /^[0-9]+$/ { last = $column * scale } END { print last }'
}

pingpong_round_us() {
  "$@" "$fauxnic" run --hosts 2 --timeout 120s -- "$pair" ibv_rc_pingpong -g 0 -n 5000 |
    awk '/usec\/iter/ { print $(NF - 1) }'
}

beside_two_hogs() {
  local hogs=() status=0
  for _ in 1 2; do
    taskset -c "$two_cores" timeout 120 sh -c 'while :; do :; done' >/dev/null &
    hogs+=($!)
  done
  taskset -c "$two_cores" "$@" || status=$?
  kill "${hogs[@]}"
  return "$status"
}

startup_ms() {
  local start=$EPOCHREALTIME
  "$fauxnic" run -- true
  awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print (end - start) * 1000 }'
}

# The peaks of fauxnic's three processes, added up, so shared pages count three times.
startup_mb() {
  # shellcheck disable=SC2016
  "$fauxnic" run -- sh -c 'ls /dev/infiniband >/dev/null
    for pid in $(ps -o ppid= -p $PPID) $PPID $(pgrep -P $PPID fauxnic); do cat /proc/$pid/status; done' |
    awk '/^VmHWM/ { total += $2 } END { print total * 1024 / 1e6 }'
}

# With a program that has the device open and waits.
idle_cpu_ms() {
  # shellcheck disable=SC2016
  "$fauxnic" run -- sh -c 'fabric=$(pgrep -P $PPID fauxnic-fabric)
    ibv_asyncwatch >/dev/null & sleep 0.5
    cat /proc/$fabric/schedstat; sleep 1; cat /proc/$fabric/schedstat; kill $!; wait' |
    awk '{ used = $1 - before; before = $1 } END { print used / 1e6 }'
}

# compare LABEL OPERATOR TARGET 'PERFTEST ARGUMENTS' 'UCX ARGUMENTS'
compare() {
  local run ours tcp shared ratio perftest_arguments ucx_arguments
  read -ra perftest_arguments <<<"$4"
  read -ra ucx_arguments <<<"$5"
  rm -f ours over_tcp over_shared
  # Turn about, since the machine's speed drifts.
  for ((run = 0; run < repeats; run++)); do
    perftest "${perftest_arguments[@]}" >>ours
    ucx tcp "${ucx_arguments[@]}" >>over_tcp
    ucx sm "${ucx_arguments[@]}" >>over_shared
  done
  ours=$(median_of ours 1)
  tcp=$(median_of over_tcp 1)
  shared=$(median_of over_shared 1)
  ratio=$(awk "BEGIN { print $ours / $tcp }")
  printf '%-34s %9.2f %9.2f %9.2f %8.2f   ' "$1" "$ours" "$tcp" "$shared" "$ratio"
  judge "$ratio" "$2" "$3"
}

# The first two processors that this process may use.
two_cores=$(taskset -cp $$ | sed 's/.*: //' | tr , '\n' |
  awk -F- '{ for (cpu = $1; cpu <= $NF; cpu++) print cpu }' | sed -n 1,2p | paste -sd,)

printf '%s, %s cores, Linux %s\n\n' \
  "$(sed -n '/^model name/ { s/.*: //p; q }' /proc/cpuinfo)" "$(nproc)" "$(uname -r | cut -d- -f1)"
printf '%-34s %9s %9s %9s %8s   %s\n' '' fauxnic 'UCX TCP' 'UCX shm' '/ TCP' target
compare 'ib_send_lat, 8 B, mean us' '<=' 1.5 '6 ib_send_lat -s 8 -n 20000' '4 1 -t tag_lat -s 8 -n 20000'
compare 'ib_write_bw, 8 B, million/s' '>=' 5 '5 ib_write_bw -s 8 -n 500000' '8 1e-6 -t tag_bw -s 8 -n 200000'
compare 'ib_write_bw, 64 KiB, MiB/s' '>=' 2 '4 ib_write_bw -s 65536 -n 30000' '6 1 -t tag_bw -s 65536 -n 20000'
echo
bound 'ibv_rc_pingpong, one core, us' '<' 200 pingpong_round_us taskset -c "${two_cores%,*}"
bound 'ibv_rc_pingpong, two hogs, us' '<' 200 pingpong_round_us beside_two_hogs
bound 'fauxnic run -- true, ms' '<' 100 startup_ms
bound 'fauxnic run, resident MB' '<' 50 startup_mb
bound 'idle fabric, CPU ms a second' '==' 0 idle_cpu_ms
((missed == 0))
