#!/usr/bin/env bash
# Runs each target for FUZZ_SECONDS of processor time, and prints a row of docs/fuzzing.md's table.
# usage: fuzz.sh FUZZER FOLDER [TARGET]. FOLDER keeps the corpora, the logs and what is found.
set -euo pipefail

fuzzer=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
shift 2
(($# > 0)) || set -- packets commands traces scenarios imports

export ASAN_OPTIONS=handle_abort=1:malloc_context_size=2:quarantine_size_mb=32
export UBSAN_OPTIONS=print_stacktrace=1
TIMEFORMAT='cpu %U %S'
status=0
for target; do
  corpus=$folder/$target
  log=$folder/$target.log
  mkdir -p "$corpus"
  if { time "$fuzzer" --target="$target" --seeds-to="$corpus" --cpu-seconds="${FUZZ_SECONDS:-600}" \
    -artifact_prefix="$folder/$target-" -max_len=16384 -timeout=0 -rss_limit_mb=4096 \
    -print_final_stats=1 -print_funcs=0 -entropic_scale_per_exec_time=1 "$corpus"; } 2>"$log"; then
    awk -v target="$target" '
      $3 == "cov:" { edges = $4 }
      $1 == "stat::number_of_executed_units:" { inputs = $2 }
      $1 == "cpu" { printf "| `%s` | %d | %d | %d s |\n", target, inputs, edges, $2 + $3 }' "$log"
  else
    grep -av '^#[0-9]' "$log" >&2
    status=1
  fi
done
exit "$status"
