# shellcheck shell=bash
# shellcheck disable=SC2154 # The helpers set it.
# Faults and explanations, from the command line.

bad_network=(--fault drop:probability=0.01 --fault corrupt:probability=0.01
  --fault duplicate:probability=0.01 --fault reorder:probability=0.01)

expect_all_fired() { expect_json result.json '(.faults | length) == 4 and all(.faults[]; .fired > 0)'; }

one_flow() {
  printf '%s\n' '[[flow]]' 'src = 0' 'dst = 1' 'op = "send"' 'size = "64KiB"' 'count = 200' 'depth = 8' "$@" >flow.toml
}

test_every_byte_is_right_on_a_bad_network() {
  expect_status 0 fauxnic run --hosts 2 --timeout 200s --result result.json "${bad_network[@]}" -- \
    byte_checker 1 0 reliable
  expect_text out '^36 transfers were right'
  expect_all_fired
}

ping_each_other() {
  FAUXNIC_HOST=1 rping -s -V -C 100 -S 9000 -a 127.0.0.2 &
  call_server $! 127.0.0.2:7174 rping -c -V -v -C 100 -S 9000 -a 127.0.0.2
}

test_rping_validates_its_data_on_a_bad_network() {
  export -f call_server ping_each_other
  expect_status 0 fauxnic run --hosts 2 --clock virtual --timeout 200s --result result.json \
    "${bad_network[@]}" -- bash -c ping_each_other
  expect_text out 'rdma-ping-99: '
  expect_all_fired
}

test_the_connection_managers_packets_are_no_occasion_to_break_a_qp() {
  export -f call_server ping_each_other
  fauxnic run --hosts 2 --clock virtual --timeout 2s --result result.json --fault qp-error:nth=1 -- \
    bash -c ping_each_other >out 2>err || true
  expect_json result.json '.faults[0].fired == 1'
}

test_mpi_is_right_on_a_bad_network() {
  local program
  for program in all-reduce all-to-all one-sided; do
    expect_status 0 fauxnic run --hosts 4 --timeout 90s --result result.json "${bad_network[@]}" -- \
      env UCX_RC_TIMEOUT=10ms "${mpirun_on_four[@]}" mpi_checks $program 65536
    expect_equal "$(grep -c 'is right' out)" 4
    expect_all_fired
  done
}

test_an_option_a_table_and_a_setting_mean_the_same() {
  one_flow
  expect_status 0 fauxnic sim flow.toml --result option.json --fault 'drop: probability=0.02, opcode=send'
  one_flow '[[fault]]' 'kind = "drop"' 'probability = 0.5' 'opcode = "send"'
  expect_status 0 fauxnic sim flow.toml --result table.json --set fault.0.probability=0.02
  expect_equal "$(jq .digest option.json)" "$(jq .digest table.json)"
  expect_json option.json '.faults[0] | .fault == "drop:probability=0.02,opcode=send" and (.fired / .occasions - 0.02 | fabs) < 0.005'
  expect_json option.json '.totals.drops_by_reason.lost_on_link == .faults[0].fired'

  printf '%s\n' '[[fault]]' 'kind = "fail-call"' 'verb = "create_cq"' >faults.toml
  expect_status 1 fauxnic run --config faults.toml -- ibv_rc_pingpong -g 0
  expect_text err 'ibv_create_cq failed with ENOMEM'
}

test_a_sweep_can_vary_a_fault() {
  one_flow
  expect_status 0 fauxnic sweep flow.toml --fault drop:optional=true --vary fault.0.probability=0,0.01 --out study
  expect_equal "$(jq -s 'map(.totals.drops > 0) | sort' -c study/points/*.json)" '[false,true]'
}

test_the_device_fails_alike_in_a_simulation_and_a_replay() {
  local fault
  one_flow
  fauxnic sim flow.toml --record flow.jsonl >/dev/null
  for fault in fail-send:nth=9 fail-receive:nth=9 fatal:host=0,nth=9 qp-error:host=0,nth=9 link-down:host=1,nth=9; do
    expect_status 1 fauxnic sim flow.toml --fault $fault
    expect_text err 'an injected fault|the link of host 1 is down'
    expect_status 1 fauxnic replay flow.jsonl --fault $fault --result result.json
    expect_text err 'an injected fault|the link of host 1 is down'
    expect_json result.json '.outcome == "diverged" and .faults[0].fired == 1'
  done
  expect_status 0 fauxnic replay flow.jsonl --fault drop:probability=0.01
}

test_a_fault_that_never_fired_is_reported() {
  expect_status 123 fauxnic run --hosts 2 --fault fail-call:verb=reg_mr,nth=3 -- pair.sh ibv_rc_pingpong -g 0 -n 5
  expect_text err 'the fault fail-call:verb=reg_mr,nth=3 never fired: it had only 2 occasions'
  expect_status 7 fauxnic run --fault link-down:at=1h -- sh -c 'exit 7'
  expect_text err 'never fired: its time never came'
  expect_status 0 fauxnic run --fault link-down:at=1h,optional=true -- true
  expect_empty err
  one_flow
  expect_status 1 fauxnic sim flow.toml --fault drop:opcode=read
  expect_text err 'never fired'
}

test_a_script_can_cue_faults() {
  expect_status 0 fauxnic run --hosts 2 -- sh -c 'state() { cat /sys/class/infiniband/faux0/ports/1/state; }
    state; fauxnic fault add link-down:host=0; state; fauxnic fault clear link-down; state
    ! fauxnic fault add link-down:host=0 dorp && state'
  expect_equal "$(xargs <out)" '4: ACTIVE 1: DOWN 4: ACTIVE 4: ACTIVE'
  expect_text err 'did you mean "drop"'
  expect_status 2 fauxnic fault add drop
  expect_text err 'no fabric'
}

test_a_malformed_fault_is_refused_with_the_valid_ones() {
  local fault
  for fault in '' dorp drop:probability drop:probability=2 drop:by=1us drop:host=2 drop:host=1-0 drop:at=5 drop:host= \
    link-down:every=1s link-down:count=2 link-down:qp=3 partition partition:host=0-1,to=1 fatal:for=1s memlock \
    fail-call fail-call:verb=regmr fail-call:verb=reg_mr,errno=EWHAT fail-send:status=SUCCESS fail-send:opcode=ack \
    drop:host=0,host=1 partition:host=0-1 qp-error:opcode=cm; do
    expect_status 125 fauxnic run --hosts 2 --fault "$fault" -- touch ran
    expect_text err '^fauxnic: --fault'
    expect_text err '^  pause-storm +every, opcode, qp, for$'
  done
  expect_status 125 fauxnic run --fault fatal -- touch ran
  expect_text err 'before there is anything to break'
  [[ ! -e ran ]] || fail "the command ran"
  one_flow '[fault]' 'kind = "drop"'
  expect_status 2 fauxnic sim flow.toml
  expect_text err 'flow.toml:9: .* double brackets'
  one_flow
  expect_status 2 fauxnic sim flow.toml --fault memlock:limit=1MB
  expect_text err 'only for live programs'
  expect_status 125 fauxnic run --backend hardware --fault drop -- true
  expect_text err "--fault can't apply to a real device"
}

test_an_error_completion_is_explained() {
  local how cause
  while read -r how cause; do
    expect_status 0 fauxnic run --hosts 2 -- misuses fail "$how"
    expect_text err "$cause"
    expect_status 0 fauxnic run --hosts 2 --quiet -- misuses fail "$how"
    expect_empty err
  done <<'END'
lkey lkey 0x[0-9a-f]+ names nothing on its host
range on host 1, refused it: 4096 bytes at 0x[0-9a-f]+ are not within rkey
rights refused it: rkey 0x[0-9a-f]+ lacks IBV_ACCESS_REMOTE_WRITE
domain refused it: rkey 0x[0-9a-f]+ is of another protection domain
short refused it: the receive has room for 10 bytes, and the message needs over 1024
END
}

test_a_refused_change_of_state_is_explained_by_name() {
  expect_status 0 fauxnic run --hosts 2 -- misuses skip-a-state
  expect_text err "can't go from RESET to RTS"
  expect_status 0 fauxnic run --hosts 2 -- misuses forget-the-port
  expect_text err 'the mask lacks IBV_QP_PKEY_INDEX \| IBV_QP_PORT$'
  expect_status 0 fauxnic run --hosts 2 -- misuses forget-the-mtu
  expect_text err 'path_mtu is 0'
}

test_a_pause_storm_is_named_and_a_peer_that_it_failed_is_not() {
  expect_status 1 fauxnic run --hosts 2 --clock virtual --timeout 60s --fault pause-storm:host=1,nth=10 -- \
    pair.sh ibv_rc_pingpong -g 0 -n 50
  expect_text err 'host 1 pauses its link without end'
  if grep 'was destroyed' err; then fail "the peer was blamed"; fi
}

test_explanations_are_rationed() {
  expect_status 0 fauxnic run --hosts 2 -- misuses refusals
  expect_equal "$(grep -c 'ibv_reg_mr failed with EINVAL' err)" 6
  expect_text err 'need local write too \(the 1000th like this\)'
  expect_status 0 fauxnic run --hosts 2 --quiet -- misuses refusals
  expect_empty err
  printf '%s\n' '[[flow]]' 'src = 0' 'dst = 1' 'size = "8B"' 'copies = 50' >flows.toml
  expect_status 1 fauxnic sim flows.toml --fault fail-send
  expect_equal "$(grep -c 'work request 0 failed with GENERAL_ERR' err)" 4
}

test_a_hang_report_says_who_waits_for_what() {
  expect_status 124 fauxnic run --hosts 2 --timeout 3s -- sh -c 'rping -s -a 127.0.0.1 & misuses starve'
  expect_text err 'pid [0-9]+ \(rping\)'
  expect_text err 'sleeps until an rdma_cm event'
  expect_text err 'host 0, QP 0x[0-9a-f]+ is in RTS, with 0 receives posted and 1 send outstanding: its peer, .* had no receive'
  if grep LOC_PROT_ERR err; then fail "the end of a process was taken for its bug"; fi
}

test_a_search_varies_the_order_of_a_shared_queue_and_loses_nothing() {
  expect_status 0 fauxnic run --hosts 2 --explore 12 --check -- misuses srq
  expect_text out '^01234567$'
  grep -qv '^01234567$' out || fail "it was always in order"
  expect_equal "$(while read -r order; do fold -w1 <<<"$order" | sort | xargs; done <out | sort -u)" '0 1 2 3 4 5 6 7'
}

test_stock_programs_survive_a_search() {
  expect_status 0 fauxnic run --hosts 2 --explore 8 --timeout 60s -- pair.sh ibv_srq_pingpong -g 0 -n 50 -e
  expect_status 0 fauxnic run --hosts 2 --explore 8 --timeout 60s -- pair.sh ib_read_bw -F -n 20
}

test_a_search_prints_a_command_that_a_shell_reads_back() {
  # shellcheck disable=SC2016 # The inner shell expands it.
  expect_status 3 fauxnic run --seed=5 --explore 9 --result result.json -- sh -c 'echo "$0" >>runs; [ "$(wc -l <runs)" -lt 3 ] || exit 3' "it's --seed"
  expect_text err 'seed 7 failed, after 2 that passed'
  expect_json result.json '.seed == 7'
  expect_status 3 bash -c "$(tail -1 err)"
  expect_equal "$(sort -u runs)" "it's --seed"
  expect_status 127 fauxnic run --explore 3 -- sh -c '[ ! -e ran ] || exit 127; touch ran'
  expect_text err 'seed 2 failed'
  expect_status 125 fauxnic run --explore 0 -- true
  expect_status 125 fauxnic run --explore 2 --clock real -- true
  expect_status 127 fauxnic run --explore 2 -- no-such-program
}
