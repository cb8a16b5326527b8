# shellcheck shell=bash
# `fauxnic trace diff`.

# record TRACE OPTION...
record() {
  expect_status 0 fauxnic run --hosts 2 --timeout 120s --record "$1" -- \
    pair.sh ibv_rc_pingpong -g 0 -n 30 "${@:2}"
}

expect_same() {
  expect_status 0 fauxnic trace diff "$@"
  expect_empty out
}

test_two_runs_of_a_program_are_equal_unless_it_did_something_else() {
  record first
  SERVER_HOST=0 record second.zst
  expect_same first second.zst
  expect_same - first <second.zst
  record smaller -s 4000
  expect_status 1 fauxnic trace diff first smaller
  expect_text out '^< first:[0-9]+: post_recv sges=4096$'
  expect_text out '^> smaller:[0-9]+: post_recv sges=4000$'
}

test_times_numbers_and_the_order_among_queues_do_not_count() {
  local sample=$SAMPLES/soft_roce_rping.jsonl
  jq -sc '.[0], (.[1:-1] | sort_by(-(.proc // 0))[] | del(.t, .waited) | .proc = 7 - (.proc // 0) |
    reduce ("id", "context", "pd", "cq", "send_cq", "recv_cq", "qp", "qpn", "dest_qpn", "lkey", "rkey") as $key
      (.; if has($key) then .[$key] += 100 else . end) |
    if .sges then .sges[][0] = 64 else . end), .[-1]' "$sample" >renamed
  expect_same "$sample" renamed
}

# differs SED_SCRIPT leaves the report in `out`.
differs() {
  cp "$SAMPLES/rnr_failure.jsonl" a
  sed "$1" a >b
  expect_status 1 fauxnic trace diff a b
}

test_each_kind_of_difference_is_told_by_its_lines() {
  differs 's/RNR_RETRY_EXC_ERR/REM_OP_ERR/'
  diff - out <<'END'
send completion 4 of qp 6 of proc 0
< a:34: completion status=RNR_RETRY_EXC_ERR
> b:34: completion status=REM_OP_ERR
END
  differs '0,/"rnr_retry":2/s//"rnr_retry":3/'
  expect_text out '^setup line 4 of qp 6'
  expect_text out '^> b:[0-9]+: modify_qp .*rnr_retry=3'
  differs '/post_send.*"wr_id":1,/s/"SEND"/"SEND_WITH_IMM","imm":5/'
  expect_text out '^request 2 of qp 6'
  expect_text out '^> b:[0-9]+: post_send opcode=SEND_WITH_IMM .*imm=5'
  differs '/"wr_id":2,"opcode":"RECV"/s/"byte_len":1024/"byte_len":1000/'
  expect_text out '^receive completion 3 of qp 12'
  differs '/WR_FLUSH_ERR/d'
  expect_text out '^> b has none$'
}

test_queues_that_only_one_trace_has() {
  echo '{"fauxnic_trace":1}' >none
  expect_same none none
  expect_status 1 fauxnic trace diff none "$SAMPLES/ping_pong.jsonl"
  expect_equal "$(grep -c '^< none has none' out)" 2
  expect_status 1 fauxnic trace diff "$SAMPLES/mpi_all_reduce.jsonl.zst" none
  expect_equal "$(grep -c '^> none has none' out)" 10
  expect_text out '^and 18 more$'
}

test_the_earliest_differences_are_the_ones_shown() {
  zstd -dc "$SAMPLES/mpi_all_reduce.jsonl.zst" >a
  sed 's/"op":"create_qp"/&,"sq_sig_all":true/' a >b
  expect_status 1 fauxnic trace diff a b
  expect_equal "$(sed -nE 's/^< a:([0-9]+):.*/\1/p' out)" "$(grep -n -m10 create_qp a | cut -d: -f1)"
}

test_bad_input() {
  cp "$SAMPLES/ping_pong.jsonl" a
  sed '30s/{/[/' a >corrupt
  expect_status 2 fauxnic trace diff a corrupt
  expect_text err '^fauxnic: corrupt:30: '
  expect_status 2 fauxnic trace diff missing a
  expect_text err 'cannot read missing'
  expect_status 2 fauxnic trace diff - - <a
  expect_text err 'only one of the traces'
  head -100 a >short
  expect_status 1 fauxnic trace diff a short
  expect_text err 'warning: short:100: the trace is cut short'
}
