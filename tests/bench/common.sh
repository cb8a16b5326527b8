# shellcheck shell=bash
# What the benchmarks share. Each is given the path of fauxnic, and runs in a folder of its own. Each
# figure is the median of REPEATS (default 5) runs.
# shellcheck disable=SC2034
shopt -s inherit_errexit
export LC_ALL=C

here=$(realpath "$(dirname "$0")")
fauxnic=$(realpath "$1")
test_programs=$(dirname "$fauxnic")/../tests
pair=$here/../../examples/pair.sh

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

repeats=${REPEATS:-5}
missed=0

middle() {
  sort -g | awk -v wanted="$repeats" '{ all[NR] = $1 } END { if (NR != wanted) exit 1; print all[int((NR + 1) / 2)] }'
}

# median_of FILE COLUMN
median_of() { cut -d' ' -f"$2" "$1" | middle; }

median() {
  local run
  for ((run = 0; run < repeats; run++)); do "$@"; done | middle
}

# judge VALUE OPERATOR TARGET
judge() {
  if awk "BEGIN { exit !($1 $2 $3) }"; then echo "$2 $3 met"; else echo "$2 $3 MISSED" && missed=1; fi
}

# bound LABEL OPERATOR TARGET COMMAND...
bound() {
  local value
  value=$(median "${@:4}")
  printf '%-34s %9.2f %31s' "$1" "$value" ''
  judge "$value" "$2" "$3"
}
