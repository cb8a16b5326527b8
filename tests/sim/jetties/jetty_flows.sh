# shellcheck shell=bash disable=SC2016
# Scenarios whose flows share their processes' jetties.

examples=$(dirname "$(command -v fauxnic)")/../share/doc/fauxnic/examples

# flow NAME KEY=VALUE... on jetties, from host 1 to host 0.
flow() { printf '%s\n' '[[flow]]' "name = \"$1\"" 'transport = "jetty"' 'src = 1' 'dst = 0' "${@:2}"; }
workload() { printf '%s\n' '[[workload]]' "kind = \"$1\"" "${@:2}"; }

# simulates SETTING... runs s.toml, and leaves the result in `out`.
simulates() { expect_status 0 fauxnic sim s.toml --result - "${@/#/--set=}"; }
refuses() {
  expect_status 2 fauxnic sim s.toml "${@:2}"
  expect_text err "$1"
}

mixture() {
  flow writes 'size="64KiB"' count=100 depth=8 batch=4 'working_set="8MiB"' 'page_size="2MiB"'
  flow reads 'op="read"' 'size="20kB"' count=50 depth=4 register=true
  flow sends 'op="send"' 'size="9kB"' count=700 depth=16 'wait="interrupt"' signal_every=5
  flow adds 'op="fetch-add"' count=20 depth=2
  flow swaps 'op="compare-swap"' count=21
  flow rally 'op="send"' 'size="32B"' 'inline="64B"' count=30 'pattern="ping-pong"'
  flow watch 'size="5kB"' count=31 'pattern="ping-pong"' 'wait="interrupt"'
  flow empty 'op="send"' 'size="0B"' count=9 copies=2 threads=1
}

test_every_kind_of_flow_shares_one_jetty_and_keeps_its_own_figures() {
  mixture >s.toml
  local loss
  for loss in 0 0.02; do
    simulates "network.loss=$loss"
    expect_json out '[.flows[].messages] == [100, 50, 700, 20, 21, 30, 31, 9, 9]'
    expect_json out '[.flows[].bytes] == [6553600, 1000000, 6300000, 160, 168, 960, 155000, 0, 0]'
    expect_json out '.flows | all(.status == "complete" and .service == "jetty") and (map(.qp) | unique | length == 1)'
    expect_json out '.flows[:7] | all(.goodput_gbps > 0 and .slowdown >= 0.99)'
    expect_json out '[.flows[] | select(.one_way_ns.p50 > 0).name] == ["rally", "watch"]'
    # A jetty and a channel.
    expect_json out ".totals | .contexts == 2 and .context_state_bytes == 512 and (.retransmits > 0) == ($loss > 0)"
  done
  local digest
  digest=$(jq .digest out)
  simulates network.loss=0.02
  expect_json out ".digest == $digest"
}

test_a_lone_flow_is_its_own_ideal() {
  flow bulk 'size="1MiB"' count=4 depth=2 >s.toml
  simulates
  expect_json out '.flows[0] | (.slowdown - 1 | fabs) < 0.02 and .goodput_gbps > 80'
}

test_the_profile_chooses_the_transport_unless_the_flow_does() {
  printf '%s\n' '[[flow]]' 'src = 0' 'dst = 1' 'size = "1kB"' >s.toml
  local profile transport
  while read -r profile transport; do
    simulates "nic.profile=$profile"
    expect_json out "(.flows[0].service | ascii_downcase) == \"$transport\" and ([.config | .. | .transport? | strings] == [\"$transport\"])"
  done <<<$'generic rc\nub jetty\nefa jetty'
  simulates nic.profile=ub flow.0.transport=rc
  expect_json out '.flows[0].service == "RC"'
}

test_each_process_has_a_jetty() {
  { flow a 'size="1kB"' && flow b 'size="1kB"' src_process=5 && flow c 'size="1kB"' src_process=5 dst_process=1; } >s.toml
  simulates
  expect_json out '[.flows[].qp] | .[0] != .[1] and .[1] == .[2]'
  expect_json out '.totals.contexts == 3'
  # To its own host, and to itself.
  simulates flow.a.src=0 flow.a.op=send flow.b.src=0 flow.c.src=0
  expect_json out '.flows | all(.bytes == 1000)'
  refuses 'more jetties than nic.max_qp' --set nic.max_qp=5
  refuses 'src_process.*1023' --set flow.a.src_process=1024
}

test_every_workload_runs_on_processes() {
  local kind flows op
  while read -r kind flows; do
    workload "$kind" 'size="10kB"' processes=3 count=2 >s.toml
    for op in send write read; do
      simulates network.hosts=4 nic.profile=ub "workload.0.op=$op"
      expect_json out ".flows | length == $flows and all(.bytes == 20000)"
      expect_json out '[.flows[] | [.src, .qp]] | unique | length % 3 == 0'
    done
  done <<<$'incast 9\npermutation 12\nall-to-all 108'
  workload poisson 'sizes="heavy-tailed"' load=0.3 'arrivals_until="1ms"' 'op="send"' >s.toml
  simulates network.hosts=4 nic.profile=ub
  expect_json out '(.flows | length > 50 and all(.status == "complete")) and .totals.contexts == 4'
}

test_triggers_wait_for_their_own_flows() {
  local op
  # Other bytes land in the same processes all the while.
  { workload ring-all-reduce 'size="4MiB"' && workload all-to-all 'size="8kB"' count=200; } >s.toml
  for op in write send; do
    simulates network.hosts=4 nic.profile=ub "workload.0.op=$op" "workload.1.op=$op"
    expect_json out '.flows as $all | [range(4; 24) | $all[.].start_ns - ($all[. - 4 - . % 4 + (. + 3) % 4] | .start_ns + .fct_ns)] | all(. < 0 and . > -20000)'
  done
  workload all-to-all 'size="100kB"' processes=2 at_once=1 >s.toml
  simulates network.hosts=3 nic.profile=ub
  expect_json out '.flows[:4] as $own | [range(3) | $own[. + 1].start_ns - $own[.].start_ns - $own[.].fct_ns] | all(. >= 0 and . < 1000)'
}

test_limits_priorities_and_groups_hold_within_one_jetty() {
  local stream=('size="64KiB"' depth=8)
  { flow slow "${stream[@]}" 'rate_limit="5Gbps"' && flow fast "${stream[@]}"; } >s.toml
  simulates duration=3ms warmup=1ms
  expect_json out '.flows | (.[0].wire_gbps - 5 | fabs) < 0.1 and .[0].pacing.limit_gbps == 5 and .[1].wire_gbps > 85'
  simulates duration=3ms warmup=1ms flow.slow.rate_limit=none flow.slow.priority=3
  expect_json out '.flows | .[0].wire_gbps > 10 * .[1].wire_gbps'

  {
    printf '[[group]]\nname = "%s"\nweight = %d\n' heavy 3 light 1
    flow a "${stream[@]}" 'group="heavy"' && flow b "${stream[@]}" 'group="light"'
  } >s.toml
  simulates duration=3ms warmup=1ms
  expect_json out '.flows | (.[0].wire_gbps / .[1].wire_gbps - 3 | fabs) < 0.1'
  refuses "flow.a.group: can't govern a read on jetties" --set flow.a.op=read
  refuses "flow.a.rate_limit: can't govern a read on jetties" --set flow.a.op=read --set flow.a.rate_limit=1Gbps
}

test_flows_wait_for_room_in_the_ring_and_for_receives() {
  flow many 'op="send"' 'size="6kB"' count=100 depth=8 signal_every=8 copies=5 >s.toml
  simulates flow.many.wait=interrupt
  expect_json out '.flows | all(.latency_breakdown_ns.host < 1000 and .counters.rnr_naks_received == 0)'
  simulates flow.many.wait=interrupt nic.max_qp_wr=8
  expect_json out '.flows | all(.messages == 100 and .latency_breakdown_ns.host > 10000) and any(.counters.rnr_naks_received > 0)'
}

test_a_flow_that_fails_leaves_the_others_their_jetty() {
  { flow cut 'size="16KiB"' count=50 depth=6 batch=2 && flow whole 'size="16KiB"' count=500 depth=6; } |
    sed '0,/dst = 0/s//dst = 2/' >s.toml
  expect_status 1 fauxnic sim s.toml --result - --set ack_timeout=20us --set nic.max_qp_wr=8 \
    --fault link-down:host=2,at=20us
  expect_json out '[.flows[] | .status, .error] == ["failed", "RETRY_EXC_ERR", "complete", null]'
  expect_json out '.flows[1].messages == 500'
}

# With 4 hosts of P processes, a NIC has 2 x P x 3P queue pairs, or P jetties and 3 channels.
test_the_study_shows_the_product_and_the_sum() {
  expect_status 0 fauxnic sweep "$examples/studies/jetties.toml" --out study \
    --vary workload.0.transport=rc,jetty --vary workload.0.processes=2,4,16
  expect_text out 'context +context'
  figures() {
    awk -F, -v key="$1" 'NR == 1 { for (i = 1; i <= NF; ++i) at[$i] = i; next } { print $at[key] }' study/*.csv | xargs
  }
  expect_equal "$(figures context_state_bytes)" "$((24 * 256)) $((96 * 256)) $((1536 * 256)) $((5 * 256)) $((7 * 256)) $((19 * 256))"
  # Each context misses once, and far more often once they outgrow the cache's 1,024 entries.
  local misses
  read -ra misses <<<"$(figures context_cache_misses)"
  expect_equal "${misses[*]:0:2} ${misses[*]:3}" "$((4 * 24)) $((4 * 96)) $((4 * 5)) $((4 * 7)) $((4 * 19))"
  ((misses[2] > 5 * 4 * 1536)) || fail "only ${misses[2]} misses"
}
