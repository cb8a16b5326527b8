# shellcheck shell=bash
# What the literature says that each congestion control does, and the shipped studies.

examples=$(dirname "$(command -v fauxnic)")/../share/doc/fauxnic/examples

# simulate FILE CONTROL [OPTION...] leaves the result in `out`.
simulate() { expect_status 0 fauxnic sim "$1" --set "pacing.congestion_control=$2" --result - "${@:3}"; }

# flow SOURCE DESTINATION [LINE...]
flow() { printf '%s\n' '[[flow]]' "src = $1" "dst = $2" 'size = "1MiB"' 'depth = 8' "${@:3}"; }

# They start a millisecond apart, so that fairness is won and not just kept.
write_four_equal_flows() {
  {
    printf '%s\n' 'duration = "60ms"' 'warmup = "30ms"' 'network.link_delay = "1us"'
    for host in 1 2 3 4; do flow "$host" 0 "start = \"$((host - 1))ms\""; done
  } >equal.toml
}

steady_queue='(.timeline.longest_queue_bytes | .[length / 2 | floor:] | add / length)'

test_each_controller_brings_equal_flows_to_a_fair_share() {
  write_four_equal_flows
  for control in dcqcn dcqcn-hpcc timely swift hpcc; do
    simulate equal.toml "$control"
    expect_json out '.fairness > 0.95 and ([.flows[].wire_gbps] | add) > 80'
    expect_json out ".totals.pfc_pauses == 0 and $steady_queue < 600000"
  done
}

test_hpcc_holds_the_queue_near_empty_at_95_percent() {
  write_four_equal_flows
  for mtu in 1024 4096; do
    simulate equal.toml hpcc --set "nic.mtu=$mtu" --set duration=10ms --set warmup=5ms
    expect_json out "([.flows[].wire_gbps] | add - 95 | fabs) < 1 and $steady_queue < 2 * $mtu"
  done
}

# docs/congestion.md says so.
test_hpcc_exactly_as_published_starves_slow_flows() {
  write_four_equal_flows
  simulate equal.toml hpcc --set pacing.hpcc.ignored_packets=0
  expect_json out '.fairness < 0.8'
}

test_dcqcn_cuts_the_pauses_of_an_incast() {
  printf '%s\n' 'network.hosts = 17' 'network.link_delay = "1us"' 'network.buffer = "12MiB"' \
    '[[workload]]' 'kind = "incast"' 'size = "16MiB"' >incast.toml
  simulate incast.toml none
  mv out none.json
  expect_json none.json '.totals.pfc_pauses > 1000 and .totals.cnps == 0'
  for control in dcqcn dcqcn-hpcc; do
    simulate incast.toml "$control"
    expect_json out ".totals | .cnps > 0 and .drops == 0 and
      .pfc_pauses < $(jq .totals.pfc_pauses none.json) / 5 and
      .pfc_pause_ns < $(jq .totals.pfc_pause_ns none.json) / 5"
  done
}

# Five hosts overload host 4, one of them from across the spine. The victim shares only the links to
# and from the spine with that one, and they have room for both.
test_pfc_alone_harms_a_victim_flow() {
  {
    printf '%s\n' 'duration = "10ms"' 'warmup = "5ms"' '[network]' 'topology = "leaf-spine"' \
      'hosts = 16' 'hosts_per_leaf = 8' 'spines = 1' 'link_delay = "1us"'
    flow 0 15 'name = "victim"' 'rate_limit = "60Gbps"'
    for host in 1 9 10 11 12; do flow "$host" 8; done
  } >victim.toml
  simulate victim.toml none --set duration=20ms --set warmup=10ms
  expect_json out '.totals.pfc_pauses > 0 and .flows[0].wire_gbps < 25'
  for control in swift hpcc; do
    simulate victim.toml "$control"
    expect_json out '.totals.pfc_pauses == 0 and .flows[0].wire_gbps > 58'
  done
}

test_limits_and_shares_show_in_every_output() {
  simulate "$BENCH/scenarios/rate_limits.toml" none --csv flows.csv
  expect_json out '[.flows[].wire_gbps * 10 | round] == [100, 250, 650]'
  expect_json out '[.flows[].pacing.limit_gbps] == [10, 25, null] and .flows[2].pacing == null'
  expect_json out '.flows[0].pacing | (.rate_error | fabs) < 0.001 and .largest_burst_bytes < 9000 and
    (.lateness_ns | 0 < .p50 and .p50 <= .p99 and .p99 <= .max)'
  expect_json out '.pacing | .cycles == 4 * .decisions and .state_bytes == 4000 * 4 + 3 * 8'
  expect_json out '.distributions | .gap_ns.count > 20000 and .train_bytes.points[0][0] / 4178 < 1.01'
  expect_equal "$(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == "limit_gbps") at = i }
    { print $at }' flows.csv | xargs)" 'limit_gbps 10 25'
  expect_status 0 fauxnic sim "$examples/scenarios/shares.toml" --result shares.json
  expect_text out '^pacing +worst rate error [-+]0\.0'
  expect_json shares.json '[.flows[].wire_gbps | round] == [10, 50, 40]'
}

test_among_ten_thousand_flows_a_bucket_loses_rate_and_a_wheel_does_not() {
  for scheduler in token-bucket timing-wheel; do
    simulate "$examples/studies/ten_thousand_flows.toml" none --set "pacing.scheduler=$scheduler" \
      --set duration=40ms --set warmup=25ms
    mv out "$scheduler"
  done
  expect_json token-bucket '.flows[0].pacing | .rate_error < -0.05 and .largest_burst_bytes > 10000'
  expect_json timing-wheel '.flows[0].pacing | (.rate_error | fabs) < 0.01 and .largest_burst_bytes < 5000'
}

test_the_congestion_study_runs_and_hpcc_keeps_its_queues_shortest() {
  expect_status 0 fauxnic sweep "$examples/studies/congestion_control.toml" --out study \
    --vary pacing.congestion_control=none,hpcc --set workload.0.arrivals_until=300us
  expect_equal "$(find study -name '*.json' -exec jq -r 'select(.timeline) |
    "\(.timeline.longest_queue_bytes | max) \(.config.pacing.congestion_control)"' {} + |
    sort -n | cut -d' ' -f2 | xargs)" 'hpcc none'
}
