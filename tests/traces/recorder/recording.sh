# shellcheck shell=bash disable=SC2016
# `fauxnic record` and `run --record`. A replay reads each trace, and so checks its sense.

# recorded [OPTION...] -- COMMAND... leaves the trace in t.jsonl.
recorded() { expect_status 0 fauxnic run --hosts 2 --timeout 120s --record t.jsonl "$@"; }

# expect_lines CONDITION is about the list of the lines of t.jsonl, between its header and its end.
expect_lines() {
  jq -es 'def ops($op): map(select(.op == $op)); def count($op): ops($op) | length;
    .[-1].op == "end" and (.[1:-1] | '"$1"')' t.jsonl >/dev/null ||
    fail "the trace doesn't satisfy: $1"$'\n'"$(cut -c-300 t.jsonl | tail -60)"
}

expect_replay() {
  expect_status 0 fauxnic replay --quiet "${1:-t.jsonl}"
  expect_empty err
}

test_a_ping_pong_is_in_the_order_of_cause_and_effect() {
  recorded --set network.link_rate=25Gbps -- pair.sh ibv_rc_pingpong -g 0 -n 300 -e
  expect_empty err
  expect_json <(head -1 t.jsonl) '.command[-1] == "-e" and .config["network.link_rate"] == "25Gbps"'
  expect_lines 'map(.t) | . == sort'
  expect_lines 'ops("open") | map([.proc // 0, .program, .gids[0]]) ==
    [[0, "ibv_rc_pingpong", "127.0.0.2"], [1, "ibv_rc_pingpong", "127.0.0.1"]]'
  expect_lines 'map(select(.opcode == "RECV" or .op == "post_send") | [.op, .proc // 0]) ==
    [range(300) | ["post_send", 1], ["completion", 0], ["post_send", 0], ["completion", 1]]'
  expect_lines 'count("cq_event") >= 600 and count("arm_cq") == count("cq_event") + 2'
  expect_lines 'count("destroy") == 10 and all(.exit == null and .data == null)'
  expect_replay
}

test_objects_and_failed_calls() {
  recorded --quiet -- recorded_program objects
  expect_empty err
  expect_lines '(ops("open_xrcd")[0] | .inode == '"$(stat -c %i domain)"' or (.inode | type) == "string") and
    (ops("open_qp")[0].qpn == (ops("create_qp") | map(select(.type == "XRC_RECV"))[0].qpn)) and
    (ops("create_srq")[0] | .srqn > 0 and .max_sge == 2 and .xrcd and .cq) and
    ops("modify_srq")[0].srq_limit == 3 and ops("alloc_pd")[2].pd == ops("alloc_pd")[0].id and
    ops("resize_cq")[0].cqe == 300 and (ops("create_ah") | map(.dgid)) == ["127.0.0.2", "127.0.0.1"] and
    (ops("rereg_mr")[0] | .length == 100 and .iova < 4096 and .access == ["LOCAL_WRITE"]) and
    (ops("attach_mcast") + ops("detach_mcast") | map(.gid)) == ["239.1.2.3", "239.1.2.3"] and
    any(.op == "modify_qp" and .rate_limit == 1000000 and .max_burst_sz == 8192) and
    ops("post_send")[0].ah == ops("create_ah")[0].id and ops("completion")[0].src_qp == ops("create_qp")[0].qpn'
  expect_lines 'map(select(.errno) | [.op, .errno, .length // .state]) == [["destroy", "EBUSY", null],
    ["reg_mr", "EFAULT", 77], ["reg_mr", "EOPNOTSUPP", 78], ["modify_qp", "EINVAL", "INIT"]]'
  expect_replay
}

test_classic_posts() {
  recorded --payloads -- recorded_program classic
  expect_lines 'ops("post_send") | map([.wr_id, .opcode, .more, .errno, .data]) == [
    [2, "SEND_WITH_IMM", true, null, "6162636566"], [3, "ATOMIC_CMP_AND_SWP", null, null, null],
    [4, "TSO", true, "EOPNOTSUPP", null], [5, "RDMA_READ", null, "EOPNOTSUPP", null],
    [6, "BIND_MW", null, null, null], [7, "RDMA_WRITE", null, null, "61626364"],
    [8, "RDMA_WRITE", null, null, null]]'
  expect_lines 'ops("post_send") | (.[0] | .imm == 77 and (.sges | map(.[1:])) == [[3, 0], [2, 0]]) and
    (.[1] | .compare_add == 5 and .swap == 6) and
    (.[4] | .rkey == '"$(<out)"' and .sges[0][1] == 32 and .mw_access == ["REMOTE_READ"])'
  expect_lines 'ops("completion") | map([.wr_id, .opcode // .status, .byte_len, .imm]) == [
    [2, "SEND", null, null], [3, "COMP_SWAP", null, null], [1, "RECV", 5, 77],
    [6, "BIND_MW", null, null], [7, "RDMA_WRITE", null, null], [8, "LOC_PROT_ERR", null, null]]'
  expect_replay
}

test_extended_posts_and_polls() {
  recorded --payloads -- recorded_program extended
  expect_lines 'ops("post_send") | map([.wr_id, .opcode, .flags, .more, .errno]) == [
    [4, "SEND", ["INLINE"], null, "EINVAL"], [5, "SEND", ["INLINE"], true, null],
    [6, "RDMA_WRITE_WITH_IMM", ["SIGNALED"], null, null]] and .[1].data == "616263" and .[2].imm == 99'
  expect_lines 'ops("post_recv")[0].qp as $qp | ops("completion")[1:] | map([.qp, .opcode, .byte_len, .imm]) ==
    [[$qp, "RECV", 3, null], [$qp, "RECV_RDMA_WITH_IMM", 20, 99]]'
  expect_replay
}

test_waiting_is_told_from_thinking() {
  recorded -- recorded_program wait
  expect_lines 'ops("post_recv")[0].t as $posted | ops("completion")[0] |
    .waited >= 50e6 and .t - .waited - $posted >= 50e6'
}

test_cm_events() {
  recorded -- sh -c 'fauxnic rsh 1 rping -s -C 3 &
    fauxnic wait --listening 127.0.0.2:7174 && rping -c -C 3 -a 127.0.0.2 && wait $!'
  expect_lines '(ops("create_qp") | map(.id)) as $qps | ops("cm_event") |
    (.[:3] | map(.event)) == ["ADDR_RESOLVED", "ROUTE_RESOLVED", "CONNECT_REQUEST"] and
    (map(select(.event == "ESTABLISHED").qp) | sort) == $qps'
  expect_replay
}

test_a_library_that_is_loaded_at_run_time() {
  recorded -- dlopen_verbs
  expect_lines 'map(.op)[-4:] == ["post_recv", "post_send", "completion", "destroy"] and .[-1].exit'
  expect_replay
}

test_a_killed_program_leaves_everything() {
  expect_status 137 fauxnic run --hosts 2 --record t.jsonl -- recorded_program die 500
  expect_lines 'count("post_send") == 500 and count("completion") == 500 and
    (.[-2:] | map(.id)) == (ops("open") | map(.id)) and (.[-2:] | all(.exit))'
  expect_replay
}

# These fill a ring several times while nothing reads the trace.
test_a_full_ring_loses_nothing() {
  mkfifo pipe
  (sleep 1 && grep -c '"op":"\(post_send\|completion\)"' >count) <pipe &
  expect_status 0 fauxnic run --hosts 2 --record pipe -- recorded_program write 80000
  wait
  expect_equal "$(<count)" 160000
}

test_threads_that_share_a_queue_keep_its_order() {
  recorded -- recorded_program threads 4000
  expect_lines '(ops("post_send") | map(.wr_id)) as $posted | ($posted | length) == 4000 and
    (ops("completion") | map(.wr_id)) == $posted and (map(.thread // 0) | unique | . == [range(length)] and length > 2)'
  expect_replay
}

test_fork_and_exec_make_new_processes() {
  recorded -- recorded_program fork 100
  expect_text err 'lacks 1 call on objects whose making wasn.t recorded.*post_send'
  expect_lines 'ops("post_send") | group_by(.proc) | map(length) == [100, 100, 100]'
  expect_lines 'map(select(.exit).proc) == [1, 1]'
  expect_replay
}

test_a_program_that_closes_every_file() {
  recorded -- recorded_program daemon 100
  expect_empty own_file
  expect_lines 'ops("post_send") | group_by(.proc) | map(length) == [100, 100]'
}

test_a_ring_that_was_written_over() {
  recorded -- recorded_program overwrite 100
  expect_text err "wrote over the recorder's memory"
  expect_status 0 fauxnic replay t.jsonl
}

test_stop_on_error_ends_the_trace_while_the_command_runs_on() {
  mkfifo input
  fauxnic run --hosts 2 --record t.jsonl --stop-on error -- recorded_program fail 100 <input 2>said &
  exec 3>input
  eventually grep -q 'process 0 got a completion with REM_ACCESS_ERR, so t.jsonl ends' said
  expect_lines 'count("post_send") == 101 and count("open") == 2'
  exec 3>&-
  wait $!
  expect_lines 'count("post_send") == 101'
  expect_replay
}

test_keep_holds_the_error_and_what_led_to_it() {
  recorded --keep 20kB --stop-on error -- recorded_program fail 5000 </dev/null
  expect_lines 'any(.status == "REM_ACCESS_ERR") and (count("post_send") | . > 20 and . < 200)'
  expect_replay
}

test_model_events_lie_between_a_post_and_its_completion() {
  recorded --model-events -- recorded_program write 1
  expect_lines 'map(select(.op == "model" or .op == "post_send" or .op == "completion")) |
    (map(.qp) | unique | length) == 1 and map(.event // .op) ==
    ["post_send", "doorbell", "sent", "arrived", "replied", "answered", "retired", "completion"]'
  recorded --model-events -- recorded_program write 3000
  expect_lines 'map(select(.event == "doorbell") | .request // 0) == [range(3000)]'
  expect_replay
}

test_record_within_a_run_sees_only_its_command() {
  expect_status 0 fauxnic run --hosts 2 -- bash -c '
    port=$((20000 + $$ % 10000)); FAUXNIC_HOST=1 ibv_rc_pingpong -g 0 -n 9 -p $port &
    fauxnic wait --listening 127.0.0.2:$port &&
      fauxnic record --out t.jsonl.zst -- ibv_rc_pingpong -g 0 -n 9 -p $port 127.0.0.2 && wait $!'
  expect_equal "$(head -c4 t.jsonl.zst | od -An -tx1 | xargs)" '28 b5 2f fd'
  expect_status 0 fauxnic replay t.jsonl.zst --record t.jsonl
  expect_lines 'map(select(.op == "post_send" and .proc == null)) | length == 9'
  expect_status 7 fauxnic run -- fauxnic record --out t.jsonl -- sh -c 'exit 7'
  expect_lines 'length == 0'
  expect_status 124 fauxnic run -- fauxnic record --out t.jsonl --timeout 500ms -- ibv_asyncwatch
  expect_status 127 fauxnic run -- fauxnic record --out t.jsonl -- no-such-program
}

test_a_run_that_attaches_records_and_serve_does_not() {
  expect_status 2 fauxnic serve --record t.jsonl
  expect_text err 'run --attach SOCKET --record'
  fauxnic serve --hosts 2 --socket lab.sock 2>/dev/null &
  trap 'kill $!; wait' EXIT
  expect_status 0 fauxnic run --attach lab.sock --record t.jsonl -- recorded_program write 10
  expect_lines 'count("completion") == 10'
  expect_status 125 fauxnic run --attach lab.sock --record u.jsonl --model-events -- true
  expect_text err "model-events can't apply"
}

test_a_killed_fauxnic_leaves_a_trace_that_can_be_read() {
  mkfifo input
  fauxnic run --hosts 2 --record t.jsonl -- recorded_program fail 100 <input 2>/dev/null &
  exec 3>input
  eventually grep -qs QP_ACCESS_ERR t.jsonl
  kill -KILL "$(pgrep -P $! fauxnic-keeper)"
  exec 3>&-
  wait $! || true
  expect_status 0 fauxnic replay t.jsonl
  expect_text err warning
}

test_bad_input() {
  refused() {
    expect_status 125 fauxnic "${@:2}"
    expect_text err "$1"
  }
  if [[ ! -e /dev/infiniband ]]; then
    refused 'no RDMA device.*fauxnic run --record' record --out t.jsonl -- true
  fi
  refused 'out is required' record -- true
  refused 'no command' record --out t.jsonl
  refused 'payloads needs --record' run --payloads -- true
  refused 'the only choice' run --record t.jsonl --stop-on never -- true
  refused '--keep' run --record t.jsonl --keep lots -- true
  refused "standard output is the command's" run --record - -- true
  [[ ! -e t.jsonl ]] || fail "a refused run made its file"
  refused 'name the same file' run --record t.jsonl --pcap t.jsonl -- true
  refused "can't be nested" run --record t.jsonl -- fauxnic record --out u.jsonl -- true
  refused 'cannot write /dev/full' run --hosts 2 --record /dev/full -- recorded_program write 100
  printf '#!/bin/sh\n' >program
  refused 'would overwrite the file of the command' run --record program -- ./program
  expect_text program sh
}

test_the_recorder_is_a_guest() {
  local library
  library=$(dirname "$(command -v fauxnic)")/../lib/fauxnic/libfauxnic-recorder.so
  expect_equal "$(nm -D --defined-only -j "$library" | xargs)" \
    'efadv_create_cq efadv_create_driver_qp efadv_create_qp_ex efadv_query_cq fauxnic_record_to fauxnic_record_urma rdma_get_cm_event verbs_set_ops'
  if readelf -d "$library" | grep NEEDED | grep -vE 'libc\.so|ld-linux'; then fail "it needs more"; fi
}

test_the_samples_replay() {
  local sample count=0
  for sample in "$SAMPLES"/*.jsonl*; do
    expect_text "$SAMPLES/README.md" "${sample##*/}"
    expect_replay "$sample"
    ((++count))
  done
  ((count >= 5)) || fail "only $count samples"
}
