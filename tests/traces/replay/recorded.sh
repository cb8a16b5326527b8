# shellcheck shell=bash
# Replays of what programs and scenarios really did.

record() { expect_status 0 fauxnic run --hosts "${hosts:-2}" --timeout 120s --require-traffic --record t -- "$@"; }

# Every successful request of the trace is sent again, and each replay is like the last.
replays_alike() {
  local timing
  for _ in {1..20}; do
    expect_status 0 fauxnic replay "$1" --result result.json
    jq .digest result.json
  done >digests
  expect_equal "$(sort -u digests | wc -l)" 1
  expect_json result.json '[.flows[].messages] | add > 0'
  for timing in recorded asap; do expect_status 0 fauxnic replay "$1" --timing $timing; done
  expect_status 0 fauxnic replay "$1" --set network.link_rate=1Gbps --set nic.profile=cx5-100g
}

each_process_replays_alone() {
  local process
  for process in $(jq -r 'select(.op == "create_qp") | .proc // 0' t | sort -u); do
    jq -c "select(.t == null or (.proc // 0) == $process)" t >alone
    expect_status 0 fauxnic replay alone
  done
}

replays_through_verbs() { expect_status 0 fauxnic run -- fauxnic replay t --backend hardware; }

test_ibv_rc_pingpong() {
  record pair.sh ibv_rc_pingpong -g 0 -n 200
  replays_alike t && each_process_replays_alone && replays_through_verbs
  expect_json result.json '[.flows[].messages] == [200, 200]'
  sed -i '0,/"byte_len":4096/s//"byte_len":4095/' t
  expect_status 1 fauxnic replay t
  expect_text err 'the length was 4095, and is now 4096'
}

test_the_other_pingpongs() {
  local program
  for program in 'rc_pingpong -e -N' uc_pingpong ud_pingpong srq_pingpong; do
    # shellcheck disable=SC2086
    record pair.sh ibv_$program -g 0 -n 50
    replays_alike t && each_process_replays_alone && replays_through_verbs
  done
  record pair.sh ibv_xsrq_pingpong -g 0 -n 50
  replays_alike t
}

test_ib_write_bw() {
  record pair.sh ib_write_bw -F -n 200 -b
  replays_alike t && each_process_replays_alone && replays_through_verbs
  expect_status 0 fauxnic replay t --timing asap --result result.json
  expect_json result.json '[.flows[].goodput_gbps] | min > 80'
}

test_ib_send_bw_to_a_shared_receive_queue() {
  record pair.sh ib_send_bw -F -n 300 -s 4096 -q 4 --use-srq
  replays_alike t && replays_through_verbs
}

test_ib_write_lat_is_bound_by_the_networks_latency() {
  record pair.sh ib_write_lat -F -n 100
  replays_alike t && each_process_replays_alone && replays_through_verbs
  expect_status 0 fauxnic replay t --timing asap --set network.link_delay=1ms --result result.json
  expect_json result.json '.sim_time_ns / 1e6 | . > 399 and . < 410'
}

rping_pair() {
  FAUXNIC_HOST=1 rping -s -V -C 20 -a 127.0.0.2 &
  call_server $! 127.0.0.2:7174 rping -c -V -C 20 -a 127.0.0.2
}

test_rping() {
  export -f call_server rping_pair
  record bash -c rping_pair
  replays_alike t && each_process_replays_alone && replays_through_verbs
}

test_ucx_perftest() {
  record env UCX_NET_DEVICES=faux0:1 UCX_TLS=rc_verbs,ud_verbs:aux pair.sh ucx_perftest -t tag_bw -s 100000 -n 30 -w 2
  replays_alike t
}

test_an_mpi_job_also_in_a_sweep_beside_other_traffic() {
  hosts=4 record mpirun -H "$(echo faux-host-{0..3} | tr ' ' ,)" --bind-to none \
    --mca plm_rsh_agent 'fauxnic rsh' --mca oob_tcp_if_include fauxeth0 --mca btl self \
    --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    -x UCX_NET_DEVICES=faux0:1 mpi_checks all-reduce 65536
  replays_alike t
  cat >mixed.toml <<'END'
[[workload]]
name = "mpi"
kind = "trace"
file = "t"
timing = "asap"

[[workload]]
name = "noise"
kind = "incast"
size = "1B"
END
  expect_status 0 fauxnic sweep mixed.toml --vary workload.noise.size=1B,16MiB --out study
  jq -s 'map({(.config.workload[1].size): ([.flows[] | select(.name | startswith("mpi.")).fct_ns] | max)}) | add' \
    study/points/*.json >slowest.json
  expect_json slowest.json '.["16MiB"] > 1.5 * .["1B"]'
}

test_the_samples() {
  local sample
  for sample in "$SAMPLES"/*.jsonl*; do expect_status 0 fauxnic replay "$sample"; done
}

write_mixed_scenario() {
  cat >mixed.toml <<'END'
network.link_rate = "100Gbps"
flow = [
  { name = "bulk", src = 0, dst = 1, size = "64KiB", count = 200, depth = 8, batch = 2 },
  { name = "fetch", src = 2, dst = 0, op = "read", size = "256KiB", count = 20, depth = 2, start = "100us" },
  { name = "stream", src = 2, dst = 3, op = "send", size = "8KiB", count = 700, depth = 16 },
  { name = "talk", src = 3, dst = 4, op = "send", pattern = "ping-pong", size = "16KiB", count = 50 },
  { name = "watch", src = 4, dst = 5, pattern = "ping-pong", size = "16KiB", count = 50 },
]
END
}

# same_as_scenario SCENARIO OPTION...
same_as_scenario() {
  expect_status 0 fauxnic sim "$@" --result direct.json
  expect_status 0 fauxnic replay t.zst "${@:2}" --result replayed.json
  jq -s '.[1] as $replay | [.[0].flows[] as $flow | $replay.flows[] | select(.name == $flow.name) |
    (.start_ns + .fct_ns) / ($flow.start_ns + $flow.fct_ns)] + [$replay.sim_time_ns / .[0].sim_time_ns]' \
    direct.json replayed.json >ratios.json
  expect_json ratios.json "length == $(jq '.flows | length + 1' direct.json) and all(. - 1 | fabs < 0.02)"
}

test_a_scenario_replays_under_other_settings_as_it_would_have_run() {
  write_mixed_scenario
  expect_status 0 fauxnic sim mixed.toml --record t.zst
  same_as_scenario mixed.toml
  same_as_scenario mixed.toml --set network.link_rate=25Gbps
  same_as_scenario mixed.toml --set flow.bulk.rate_limit=5Gbps --set flow.fetch.rate_limit=10Gbps

  printf '%s\n' 'network.hosts = 4' '[[workload]]' 'kind = "ring-all-reduce"' 'size = "4MiB"' >ring.toml
  expect_status 0 fauxnic sim ring.toml --record t.zst
  same_as_scenario ring.toml --set network.link_rate=25Gbps
}
