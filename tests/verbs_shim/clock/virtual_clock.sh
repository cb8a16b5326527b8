# shellcheck shell=bash
# Stock programs under `fauxnic run --clock virtual`.
# shellcheck disable=SC2016

virtually() {
  expect_status 0 fauxnic run --clock virtual --hosts 2 --timeout 200s --result result.json "$@"
}

# RUNS is 20 in the slow tier.
expect_one_digest() {
  local run
  for ((run = 0; run < ${RUNS:-4}; run++)); do
    virtually --require-traffic -- "$@"
    jq -r .digest result.json
  done >digests
  expect_equal "$(sort -u digests | wc -l)" 1
}

test_a_ping_pong_repeats() { expect_one_digest pair.sh ibv_rc_pingpong -g 0 -c; }
test_a_ping_pong_with_events_repeats() { expect_one_digest pair.sh ibv_rc_pingpong -g 0 -e -n 200; }
test_ib_send_lat_repeats() { expect_one_digest pair.sh ib_send_lat -F; }
test_ib_write_lat_repeats() { expect_one_digest pair.sh ib_write_lat -F; }
test_ib_read_bw_repeats() { expect_one_digest pair.sh ib_read_bw -F; }

test_rping_repeats() {
  expect_one_digest sh -c 'fauxnic rsh 1 rping -s -V -C 50 &
    fauxnic wait --listening 127.0.0.2:7174 && rping -c -V -C 50 -a 127.0.0.2 && wait $!'
}

test_ucx_runs() {
  printf '%s -n 200 -w 10\n' 'tag -t tag_lat -s 8' 'put -t ucp_put_lat -s 8' \
    'bulk -t tag_bw -s 200000' >tests.txt
  virtually --require-traffic -- \
    env UCX_NET_DEVICES=faux0:1 UCX_TLS=rc_verbs,ud_verbs:aux pair.sh ucx_perftest -f -b tests.txt
  if grep -E 'ERROR|WARN' out err; then fail "UCX complained"; fi
  # The mean latency is the model's.
  expect_text out '^ *tag[ |]+200 +[0-9.]+ +[12]\.[0-9]+ '
  expect_text out '^ *put[ |]+200 +[0-9.]+ +[12]\.[0-9]+ '
  expect_json result.json '[.flows[].bytes] | add >= 200 * 200000'
}

test_an_mpi_all_reduce_is_right() {
  expect_status 0 fauxnic run --clock virtual --hosts 4 --timeout 240s --require-traffic -- \
    mpirun -H "$(echo faux-host-{0..3} | tr ' ' ,)" --bind-to none \
    --mca plm_rsh_agent 'fauxnic rsh' --mca oob_tcp_if_include fauxeth0 --mca btl self \
    --mca pml ucx --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    -x UCX_NET_DEVICES=faux0:1 mpi_checks all-reduce 16384
  expect_equal "$(grep -c 'is right' out)" 4
}

test_a_shell_and_python_sleep_in_virtual_time() {
  virtually -- sh -c 'start=$(date +%s); sleep 1h
    python3 -c "import threading, time; time.sleep(3600); threading.Event().wait(3600)"
    echo $(($(date +%s) - start))'
  expect_equal "$(cat out)" 10800
}

# libfabric names its shared memory by the date, for one.
test_runs_side_by_side_show_different_dates() {
  local run runs=()
  mkfifo hold
  exec 3<>hold
  for run in 1 2 3 4; do
    fauxnic run --clock virtual --timeout 60s -- sh -c "date +%s >date$run; head -c1" <hold >/dev/null &
    runs+=($!)
  done
  for run in 1 2 3 4; do eventually test -s "date$run"; done
  printf 1234 >&3
  for run in "${runs[@]}"; do wait "$run"; done
  expect_equal "$(sort -u date? | wc -l)" 4
}

test_the_world_outside_is_waited_for() {
  { sleep 0.5 && echo late; } | virtually -- bash -c 'read -r word && echo "$word"'
  expect_equal "$(cat out)" late
}

test_the_timeout_is_in_real_time() {
  virtually -- sleep 1d
  expect_status 124 fauxnic run --clock virtual --timeout 300ms -- sleep infinity
}

test_a_process_that_outlives_the_run_goes_on_in_real_time() {
  virtually -- sh -c '(sleep 1; echo woke >late) & sleep 0.9'
  eventually test -s late
  virtually -- sh -c '(sleep 5; echo woke >early) & sleep 1'
  sleep 0.3
  [[ ! -e early ]] || fail "the end of the run cut a sleep short"
}

test_a_recording_has_virtual_times_and_replays() {
  virtually --record trace.jsonl --model-events -- sh -c 'sleep 1h; pair.sh ibv_rc_pingpong -g 0 -n 20'
  expect_json result.json '.sim_time_ns > 3600e9'
  expect_status 0 fauxnic replay trace.jsonl --timing recorded --result replayed.json
  expect_json replayed.json '[.flows[].messages] | add == 40'
}

test_what_has_no_model_of_its_own_refuses_it() {
  expect_status 125 fauxnic run --clock sundial -- true
  expect_text err '"sundial" is not real or virtual'
  expect_status 125 fauxnic run --clock virtual --backend hardware -- true
  expect_text err "--clock can't apply"
  expect_status 125 fauxnic run --clock virtual --attach lab.sock -- true
  expect_status 125 fauxnic run --clock virtual -- fauxnic run -- true
  expect_text err "can't be done within a run on the virtual clock"
}

test_a_program_that_has_lost_the_clock_gets_no_device() {
  fauxnic run --clock virtual -- env -u FAUXNIC_CLOCK ibv_devinfo >out 2>err || true
  expect_text err "isn't on its fabric's clock"
}

test_one_thread_too_many_is_refused() {
  local start='import _thread, sys, time
_thread.stack_size(1 << 17)
for _ in range(int(sys.argv[1])): _thread.start_new_thread(time.sleep, (3600,))
time.sleep(1)'
  virtually -- python3 -c "$start" 4095
  expect_status 134 fauxnic run --clock virtual --timeout 120s -- python3 -c "$start" 4096
  expect_text err "limit of 4,096 threads"
}
