# shellcheck shell=bash
# Kinds of bug that RDMA users have reported. Each of examples/bugs/ is caught, and its fix is left alone.

on_two() { fauxnic run --hosts 2 "$@"; }

expect_fix_is_clean() {
  expect_status 0 on_two --check --timeout 60s -- "$1" fixed
  if grep -v '^fauxnic: note: leak: .* 1 PD left$' err; then fail "the fix of $1 drew a remark"; fi
  expect_status 0 on_two --check --suppress leak --explore 30 --timeout 60s -- "$1" fixed
  expect_equal "$(cat err)" 'fauxnic: --explore: 30 seeds passed'
}

# expect_race STATUS PATTERN PROGRAM [TIMEOUT]: it passes as it is, and some seed fails it every time.
expect_race() {
  local command
  expect_status 0 on_two --clock virtual --timeout 60s -- "$3"
  expect_status "$1" on_two --explore 100 --timeout "${4:-60s}" -- "$3"
  command=$(tail -1 err)
  for _ in $(seq "${RUNS:-3}"); do
    expect_status "$1" bash -c "$command"
    expect_text err "$2"
  done
  expect_fix_is_clean "$3"
}

test_a_fall_back_to_tcp_fails() {
  expect_status 123 on_two --require-traffic -- env SERVER_HOST=0 UCX_TLS=tcp UCX_NET_DEVICES=lo pair.sh ucx_perftest -t tag_lat -n 10
}

test_the_machines_own_device_is_hidden() {
  unshare --map-root-user --mount true || exit 77
  mkdir -p class/infiniband/mlx5_0 class/infiniband_verbs/uverbs7
  echo mlx5_0 >class/infiniband_verbs/uverbs7/ibdev
  expect_status 0 unshare --map-root-user --mount sh -c \
    'mount --bind class /sys/class && fauxnic run -- sh -c "ls /sys/class/infiniband*/; ibv_devices"'
  expect_text out faux0
  if grep -E 'mlx5|uverbs7' out; then fail "it shows"; fi
}

test_a_late_receive_repeats() { expect_race 1 'had no receive posted and rnr_retry is 0' late_receive; }

test_a_queue_of_unsignalled_sends() {
  expect_status 1 on_two -- never_signalled
  expect_text err 'ibv_post_send failed with ENOMEM'
  expect_text err 'all 16 slots .* from work request 1 on; none is signalled'
  expect_status 1 on_two --check -- never_signalled
  expect_text err 'check: undrainable-queue'
  expect_fix_is_clean never_signalled
}

test_a_small_cq() {
  expect_status 1 on_two --check --clock virtual -- small_cq
  expect_text err 'IBV_EVENT_CQ_ERR'
  expect_text err 'check: cq-overrun: .* work request 9 of QP'
  expect_text err 'main at .*small_cq.cc:[0-9]+'
  expect_text err 'ibv_poll_cq failed with EOVERFLOW'
  expect_fix_is_clean small_cq
}

test_a_missed_event_repeats() {
  expect_race 124 'sleeps until an event of CQ 1, which holds 1 completion and is armed' missed_event 2s
}

test_a_send_buffer_reused_early() {
  expect_status 123 on_two --check -- early_reuse
  expect_text err 'buffer-changed: .* the buffer of send 1 of QP 0x11, 4096 bytes at 0x'
  expect_status 0 on_two --clock virtual -- early_reuse
  expect_text out "got 'b'"
  expect_fix_is_clean early_reuse
}

test_an_abandoned_read() {
  expect_status 123 on_two --check --clock virtual -- abandoned_read
  expect_text err 'buffer-changed: .* read 1 of QP .* the late data landed on it'
  expect_text out "the new owner has 's'"
  expect_fix_is_clean abandoned_read
}

test_a_stale_cache() {
  expect_status 123 on_two --check -- stale_cache
  expect_text err 'stale-registration: .* write 2 of QP .* was unmapped after its registration'
  expect_fix_is_clean stale_cache
}

test_events_that_are_not_acknowledged() {
  expect_status 124 on_two --clock virtual --timeout 2s -- wrong_ack
  expect_text err 'pid [0-9]+: ibv_destroy_cq waits for its completion events .*: 0 read, 1 acknowledged'
  expect_text err 'thread [0-9]+ is blocked: ibv_destroy_cq waits'
  expect_status 124 on_two --check --clock virtual --timeout 2s -- misuses cm-event
  expect_text err 'check: unacknowledged-events: .* rdma_destroy_id .* 1 left, such as RDMA_CM_EVENT_ADDR_RESOLVED'
  expect_text err 'LeaveCmEvent.* at .*misuses.cc'
  expect_fix_is_clean wrong_ack
}

test_a_peer_destroyed_early() {
  expect_status 1 on_two -- early_destroy
  expect_text err 'host 0, QP 0x11: work request 2 failed with RETRY_EXC_ERR after 8 tries'
  expect_text err 'its peer, QP 0x111 on host 1, was destroyed [0-9.]+ ms earlier by pid [0-9]+'
  expect_fix_is_clean early_destroy
}

test_a_wrong_gid_qp_number_or_psn() {
  expect_status 1 on_two -- wrong_address
  expect_text err "has the dgid 127.0.0.2, but this QP's sgid_index gives 127.0.0.1"
  expect_status 1 on_two -- wrong_address qp
  expect_text err 'its dest_qp_num is 0x11, but host 1 has no such QP; QP 0x111 on host 1 is connected to it'
  expect_status 1 on_two -- wrong_address psn
  expect_text err RETRY_EXC_ERR
  expect_text err "has the rq_psn 0x42a68, but this QP's sq_psn is 0x4268"
  expect_fix_is_clean wrong_address
}

test_an_early_disconnection_repeats() { expect_race 1 'failed: getting the last message' early_disconnect; }

test_a_relaxed_flag_repeats() { expect_race 1 'failed: finding the data behind the flag' relaxed_flag; }

test_the_locked_memory_limit() {
  expect_status 1 on_two --fault memlock:limit=64KiB -- pair.sh ib_write_bw -F -s 1048576
  # The side that fails first may end the other before that has registered anything.
  cat err >>out
  expect_text out 'the locked-memory limit is 64KiB; the process has 0B locked, and asks for 2MiB more'
}

incast() {
  printf '%s\n' '[[workload]]' 'kind = "incast"' 'size = "4MB"' '[network]' 'hosts = 9' >incast.toml
  fauxnic sim incast.toml --result result.json "$@"
}

test_two_runs_of_a_simulation_agree_even_with_faults() {
  local digests
  digests=$(for seed in 1 1 2; do incast --fault drop:probability=0.01 --seed $seed | grep digest; done)
  expect_equal "$(uniq -c <<<"$digests" | awk '{ print $1 }' | xargs)" '2 1'
}

test_a_missing_configuration_is_an_error_at_once() {
  expect_status 125 on_two --config absent.toml -- touch ran
  expect_text err 'absent.toml'
  [[ ! -e ran ]] || fail "the command ran"
}

test_drops_despite_pfc_draw_a_warning_and_have_reasons() {
  incast --set network.pfc.headroom=1kB --set network.buffer=200kB >out 2>err || true
  expect_text err 'warning: network.pfc.headroom'
  expect_json result.json '.totals | .drops_by_reason.headroom_full > 0 and (.drops_by_reason | add) == .drops'
}

test_a_run_that_stalls_names_its_flows() {
  expect_status 1 incast --fault pause-storm:host=0,at=20us
  expect_text err 'flow incast.0, from host 1 to 0, (failed|is stuck)'
  expect_json result.json '.outcome == "stuck"'
}

test_a_slow_receiver_pauses_or_drops() {
  expect_status 0 incast --fault slow-dma:host=0,rate=50Gbps
  expect_json result.json '.totals.drops == 0 and .totals.pfc_pauses > 0 and ([.flows[].fct_ns] | max) > 5e6'
  incast --fault slow-dma:host=0,rate=50Gbps --set network.pfc.enabled=false >out 2>err || true
  expect_json result.json '.totals.drops_by_reason.receive_buffer_full > 0'
}
