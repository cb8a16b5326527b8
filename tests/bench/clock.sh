#!/usr/bin/env bash
# Measures the wall time that the virtual clock and the harness take, and checks the targets. It needs
# the tests' programs, in the build folder of that fauxnic. usage: clock.sh PATH_OF_FAUXNIC
set -euo pipefail

# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
harness_tests=$test_programs/harness_tests

milliseconds_of() {
  local start=$EPOCHREALTIME
  "$@" >/dev/null
  awk "BEGIN { print 1000 * ($EPOCHREALTIME - $start) }"
}

# rounds_a_second PROGRAM [ARGUMENT...]
rounds_a_second() {
  local rounds=20000 took
  took=$(milliseconds_of "$fauxnic" run --clock virtual --hosts 2 --timeout 120s --require-traffic -- \
    "$pair" "$@" -n $rounds)
  awk "BEGIN { print 1000 * $rounds / $took }"
}

milliseconds_of_test() { milliseconds_of "$harness_tests" --gtest_filter="Harness.$1"; }

echo 'On the virtual clock, in wall time'
bound 'ibv_rc_pingpong, rounds/s' '>=' 10000 rounds_a_second ibv_rc_pingpong -g 0
bound 'ib_send_lat, rounds/s' '>=' 10000 rounds_a_second ib_send_lat -F
printf '%-34s %9.2f\n' 'ib_write_lat, rounds/s' "$(median rounds_a_second ib_write_lat -F)"
bound 'an hour between two sends, ms' '<' 1000 milliseconds_of_test AnHourPassesBetweenTwoSends
bound 'a process with one fixture, ms' '<' 50 milliseconds_of_test BeginsWithAFabricOfItsOwn
((missed == 0))
