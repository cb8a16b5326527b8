#!/usr/bin/env bash
# Measures what --check costs, and what faults and checks cost when they are off, and checks the
# targets. usage: check.sh PATH_OF_FAUXNIC
# With BASELINE=PATH of a fauxnic that has neither, that runs too, turn about with this one.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

here=$(realpath "$(dirname "$0")")
fauxnic=$(realpath "$1")
baseline=${BASELINE:+$(realpath -e "$BASELINE")}
pair=$here/../../examples/pair.sh
# shellcheck source=common.sh
source "$here/common.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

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
instructions_of() {
  rm -f counts.*
  valgrind -q --tool=cachegrind --cache-sim=no --trace-children=yes --cachegrind-out-file=counts.%p --log-file=/dev/null \
    "$@" >/dev/null
  awk '/^summary:/ { total += $2 } END { printf "%.0f\n", total }' counts.*
}

# Leaves out what it takes to start. usage: of_further_packets FAUXNIC
of_further_packets() {
  local count counts=()
  for count in 1000 21000; do
    printf '%s\n' '[[flow]]' 'src = 0' 'dst = 1' 'size = "16KiB"' 'depth = 16' "count = $count" >writes.toml
    counts+=("$(instructions_of "$1" sim writes.toml)")
  done
  echo $((counts[1] - counts[0]))
}

printf '%-34s %9s %9s %9s   %s\n' 'ib_write_bw, us a write' plain --check ratio target
compare '8 B' 8 300000
compare '64 KiB' 65536 20000

if [[ -n $baseline ]]; then
  echo 'With no fault and no check, against the baseline'
  for ((run = 0; run < repeats; run++)); do
    awk "BEGIN { print $(write_us 8 300000 "$fauxnic") / $(write_us 8 300000 "$baseline"),
      $(write_us 65536 20000 "$fauxnic") / $(write_us 65536 20000 "$baseline") }"
  done >ratios
  printf '%-34s %9.2f\n' '  ib_write_bw, 8 B, time' "$(median_of ratios 1)" '  ib_write_bw, 64 KiB, time' "$(median_of ratios 2)"
  ours=$(of_further_packets "$fauxnic")
  theirs=$(of_further_packets "$baseline")
  repeats=1 bound '  sim, more instructions, %' '<' 2 awk "BEGIN { print 100 * ($ours / $theirs - 1) }"
else
  echo 'no baseline was run, so one target was not checked; set BASELINE=path/of/fauxnic'
fi
((missed == 0))
