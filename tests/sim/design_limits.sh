# shellcheck shell=bash
# Scenarios and traces at the limits of docs/limits.md. The slow tier runs the last function.

# all_complete FLOWS BYTES reads flows.csv.
all_complete() {
  expect_equal "$(grep -c ",complete,,$2,1," flows.csv)" "$1"
}

test_every_one_of_8192_hosts_sends_and_receives() {
  printf '%s\n' 'network = { topology = "fat-tree", hosts = 8192 }' \
    'workload = [{ kind = "permutation", size = "8KiB" }]' >s.toml
  expect_status 0 fauxnic sim s.toml --csv flows.csv
  all_complete 8192 8192
  for column in 2 3; do expect_equal "$(sed 1d flows.csv | cut -d, -f$column | sort -u | wc -l)" 8192; done
  expect_status 2 fauxnic sim s.toml --set network.hosts=8193
  expect_text err 'network.hosts.*from 1 to 8192'
}

# Each host has all the QPs that it may.
a_scenario_has_1048576_flows() {
  local pair
  echo 'network.hosts = 32' >s.toml
  for pair in {0..15}; do
    printf '%s\n' '[[flow]]' "src = $pair" "dst = $((pair + 16))" 'size = "8B"' 'copies = 65536' \
      "start = \"$((pair * 100))ms\""
  done >>s.toml
  expect_status 0 fauxnic sim s.toml --csv flows.csv
  all_complete 1048576 8
  printf '%s\n' '[[flow]]' 'src = 0' 'dst = 1' 'size = "8B"' >>s.toml
  expect_status 2 fauxnic sim s.toml
  expect_text err '1048577 flows, above the limit of 1048576'
}

a_trace_is_larger_than_memory() {
  local kilobytes=100000 count=2000000
  echo "flow = [{ src = 0, dst = 1, size = \"8B\", count = $count, depth = 16 }]" >s.toml
  ulimit -v $kilobytes
  expect_status 0 fauxnic sim s.toml --record trace
  (($(stat -c %s trace) > 4 * kilobytes * 1024)) || fail "the trace is too short to show anything"
  expect_status 0 fauxnic replay trace --result result.json
  expect_json result.json "[.flows[].messages] | add == $count"
  expect_status 0 fauxnic trace show trace
  expect_text out " $count "
  expect_status 0 fauxnic trace diff trace trace
}

reach_the_costly_limits() {
  a_scenario_has_1048576_flows
  a_trace_is_larger_than_memory
}
