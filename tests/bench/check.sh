#!/usr/bin/env bash
# Measures what --check costs, and what faults and checks cost when they are off, and checks the
# targets. usage: check.sh PATH_OF_FAUXNIC
# With BASELINE=PATH of a fauxnic that has neither, that runs too, turn about with this one.
set -euo pipefail

baseline=${BASELINE:+$(realpath -e "$BASELINE")}
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# Prints the microseconds of one write. usage: write_us SIZE COUNT FAUXNIC [OPTION...]
write_us() {
  "$3" run --hosts 2 --timeout 120s --require-traffic "${@:4}" -- "$pair" ib_write_bw -F -s "$1" -n "$2" |
    awk -v size="$1" '$1 == size { print 1 / $5 }'
}

# compare LABEL SIZE COUNT
compare() {
  local run plain checked
  for ((run = 0; run < repeats; run++)); do
    plain=$(write_us "$2" "$3" "$fauxnic")
    checked=$(write_us "$2" "$3" "$fauxnic" --check --suppress leak)
    awk "BEGIN { print $plain, $checked, $checked / $plain }"
  done >ratios
  printf '%-34s %9.2f %9.2f %9.2f   ' "$1" "$(median_of ratios 1)" "$(median_of ratios 2)" "$(median_of ratios 3)"
  judge "$(median_of ratios 3)" '<=' 2
}

# No clock on a shared machine shows 2%, so this counts the instructions of every process.
# usage: instructions_of [CALLGRIND'S OPTION...] COMMAND...
instructions_of() {
  rm -f counts.*
  timeout 600 valgrind -q --tool=callgrind --trace-children=yes --callgrind-out-file=counts.%p \
    --log-file=/dev/null "$@" >/dev/null
  awk '/^summary:/ { total += $2 } END { printf "%.0f\n", total }' counts.*
}

# usage: simulated FAUXNIC SIZE COUNT
simulated() {
  printf '%s\n' '[[flow]]' 'src = 0' 'dst = 1' "size = \"$2B\"" 'depth = 16' "count = $3" >writes.toml
  instructions_of "$1" sim writes.toml
}

# The virtual clock makes the count repeat. It is of the model, the doorbells, the posts and the
# polls; naming a function that those call leaves it out again, as for the waits and the clock.
live() {
  local counted=('EventQueue::RunUntil' 'driver::Driver::Attend' shim::{PostSend,PollCq,Wait,Spend})
  counted=("${counted[@]/#/--toggle-collect=fauxnic::}")
  instructions_of "${counted[@]/%/(*)}" "$1" run --clock virtual --hosts 2 --require-traffic -- \
    "$pair" ib_write_bw -F --use_old_post_send -s "$2" -n "$3"
}

# The difference of two runs leaves out what it takes to start. usage: excess simulated|live SIZE
excess() {
  local binary short long counts=()
  for binary in "$fauxnic" "$baseline"; do
    short=$("$1" "$binary" "$2" 1000)
    long=$("$1" "$binary" "$2" 11000)
    counts+=($((long - short)))
  done
  awk "BEGIN { print 100 * (${counts[0]} / ${counts[1]} - 1) }"
}

printf '%-34s %9s %9s %9s   %s\n' 'ib_write_bw, us a write' plain --check ratio target
compare '8 B' 8 300000
compare '64 KiB' 65536 20000

if [[ -n $baseline ]]; then
  echo 'With no fault and no check, % more instructions than the baseline'
  repeats=1
  bound '  sim, 16 KiB' '<' 2 excess simulated 16384
  bound '  ib_write_bw, 8 B' '<' 2 excess live 8
  bound '  ib_write_bw, 64 KiB' '<' 2 excess live 65536
else
  echo 'no baseline was run, so one target was not checked; set BASELINE=path/of/fauxnic'
fi
((missed == 0))
