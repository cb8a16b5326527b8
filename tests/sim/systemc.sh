# shellcheck shell=bash
# The installed CMake package, and the SystemC example built against it.

prefix=$(dirname "$(dirname "$(command -v fauxnic)")")

# run_example ARGUMENT...
run_example() { expect_status 0 example/two_hosts "$@"; }

# The picoseconds between two lines of the last run. usage: between PATTERN PATTERN
between() {
  local from to
  from=$(awk "/$1/"' { sub(/\./, "", $1); print $1 }' out)
  to=$(awk "/$2/"' { sub(/\./, "", $1); print $1 }' out)
  echo $((10#$to - 10#$from))
}

# How long the write took to arrive and to complete, and the read to complete.
latencies() {
  echo "$(between 'posts a write' 'memory holds') $(between 'posts a write' 'write is complete')" \
    "$(between 'posts a read' 'has read back')"
}

check_data() {
  local message
  message=$(seq -s , 5000)
  run_example --message "$message"
  expect_equal "$(sed -n 's/.* server: its memory holds //p' out)" "\"$message\""
  expect_equal "$(sed -n 's/.* client: has read back //p' out)" "\"$message\""
  expect_text out '^digests: [0-9a-f]{8,} [0-9a-f]{8,}$'

  mv out lock-step
  run_example --message "$message" --run-ahead
  cmp lock-step out || fail "running ahead changed the output"
}

# The data crosses the cable once, and each completion needs a round trip.
check_timing_against_cable_delay() {
  local arrival write read
  run_example network.link_delay=1us
  read -r arrival write read < <(latencies)
  ((arrival > 1000000 && write > 2000000 && read > 2000000)) || fail "too early: $(cat out)"
  run_example network.link_delay=3500123ps
  expect_equal "$(latencies)" "$((arrival + 2500123)) $((write + 5000246)) $((read + 5000246))"
}

# At 8 Mb/s a byte takes a microsecond, so the wire dwarfs the NIC. With preamble and gap, a packet
# of 1,024 bytes is 1,106 there, and the write's address and immediate data add 20.
check_timing_against_link_rate() {
  local arrival wire=$(((4 * 1106 + 20) * 1000000))
  run_example network.link_rate=8Mbps --message "$(printf '%4096s' x)"
  arrival=$(between 'posts a write' 'memory holds')
  ((arrival > wire && arrival < wire + 20000000)) || fail "took $arrival ps, and the wire $wire"
}

# One test, since building is most of its cost.
test_example_builds_and_has_the_right_data_and_timing() {
  expect_status 0 cmake -S "$prefix/share/doc/fauxnic/examples/systemc" -B example \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror"
  expect_status 0 cmake --build example
  check_data
  check_timing_against_cable_delay
  check_timing_against_link_rate
  expect_status 1 example/two_hosts nic.mtu=7
  expect_text out 'fauxnic: client.nic: .*nic.mtu'
}

test_package_refuses_a_later_version() {
  printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(user NONE)' \
    'find_package(fauxnic 99 REQUIRED)' >CMakeLists.txt
  expect_status 1 cmake -S . -B user -DCMAKE_PREFIX_PATH="$prefix"
  expect_text err 'fauxnicConfig.cmake, version: [0-9]'
}

test_package_shows_only_its_interface() {
  nm --dynamic --defined-only --demangle "$prefix/lib/libfauxnic-systemc.so" >symbols
  expect_text symbols 'NicModule::digest'
  expect_equal "$(grep -vE 'fauxnic::NicModule(::[~A-Za-z_]+\(|$)' symbols)" ""
  expect_equal "$(grep -h '#include' "$prefix"/include/fauxnic/* | grep -vE '<([a-z_]+|(fauxnic|infiniband|arpa|gtest|gmock)/.*)>')" ""
  expect_equal "$(grep -ril 'absl\|tomlplusplus' "$prefix/lib/cmake")" ""
}
