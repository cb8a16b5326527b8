# shellcheck shell=bash
# `fauxnic trace show`, without --request.

# Two processes. Line 8 is a call that failed, and line 13 a request that did.
write_trace() {
  cat >t <<'END'
{"fauxnic_trace":1,"command":["solver","-n","2"],"config":{"seed":"3"}}
{"t":1000,"op":"open","id":1,"gids":["10.0.0.9"],"program":"client"}
{"op":"alloc_pd","id":2,"context":1}
{"op":"create_cq","id":3,"context":1}
{"op":"create_qp","id":4,"pd":2,"send_cq":3,"recv_cq":3,"qpn":17,"sq_sig_all":true}
{"op":"create_qp","id":5,"pd":2,"send_cq":3,"recv_cq":3,"qpn":18,"sq_sig_all":true}
{"op":"modify_qp","qp":4,"state":"RTS","dgid":"10.0.0.2","dest_qpn":40}
{"t":2000,"op":"post_send","qp":5,"opcode":"SEND","errno":"EINVAL"}
{"t":3000,"op":"post_recv","qp":4,"sges":[[0,500,1]]}
{"t":4000,"op":"post_send","qp":4,"opcode":"SEND","sges":[[0,30,1],[0,3,1]]}
{"t":5000,"op":"completion","qp":4,"opcode":"RECV","byte_len":77}
{"t":6000,"op":"open","proc":1,"id":6,"gids":["10.0.0.3"],"program":"idler"}
{"t":7000,"op":"completion","qp":4,"status":"REM_OP_ERR"}
{"t":8000,"op":"destroy","id":1}
END
}

test_the_summary() {
  write_trace
  expect_status 0 fauxnic trace show t
  expect_empty err
  diff - out <<'END'
command  solver -n 2
setting  seed = 3
trace    13 lines from 1.000 us to 8.000 us; 2 hosts, 2 processes, 2 queue pairs, 2 errors

proc  host      lines  program
0     10.0.0.9  12     client
1     10.0.0.3  1      idler

qp  proc  host      type  qpn   requests  bytes  received  bytes  errors  peer
4   0     10.0.0.9  RC    0x11  1         33     1         77     1       QP 0x28 at 10.0.0.2, unrecorded
5   0     10.0.0.9  RC    0x12  0         0      0         0      1       -

operation          count  bytes
SEND               1      33
receives posted    1      500
messages received  1      77

error              count  first line  at        qp
post_send: EINVAL  1      8           2.000 us  5
REM_OP_ERR         1      13          7.000 us  4
END
}

test_the_summary_of_a_recording_from_a_compressed_pipe() {
  zstd <"$SAMPLES/ping_pong.jsonl" | expect_status 0 fauxnic trace show -
  expect_text out '^5 +0 +127.0.0.2 +RC +0x111 +20 +81920 +20 +81920 +0 +qp 10$'
  expect_text out '^SEND +40 +163840$'
}

test_a_long_table_is_cut_short() {
  write_trace
  sed -i '5,$d' t
  jq -nc 'range(10; 140) | {op: "create_qp", id: ., qpn: ., pd: 2, send_cq: 3, recv_cq: 3}' >>t
  expect_status 0 fauxnic trace show t
  expect_equal "$(grep -c ' RC ' out)" 100
  expect_text out '^and 30 more$'
}

# passes 'LINE...' FILTER...
passes() {
  expect_status 0 fauxnic trace show "${@:2}" t
  expect_equal "$(cut -d: -f1 out | xargs)" "$1"
}

test_each_filter() {
  write_trace
  passes '6 8 14' --qp 5
  passes '5 7 9 10 11 13 14' --qpn 0x11
  passes 12 --proc 1
  passes '8 9 10' --op post_send,post_recv
  passes '8 9 10' --op post_send --op post_recv
  passes '8 13' --errors
  passes '13 14' --from 7us
  passes '2 3 4 5 6 7 8' --until 2us
  passes 11 --qpn 17,18 --op completion --from 1us --until 6999ns
  expect_equal "$(<out)" '11: {"t":5000,"op":"completion","qp":4,"opcode":"RECV","byte_len":77}'
  passes '' --qp 4 --qpn 18
  expect_text err 'no line passes'
}

test_a_trace_cannot_steer_the_terminal() {
  write_trace
  sed -i 's/idler/\\u001b[2J\\u009b/; s/solver/\\u0007/' t
  fauxnic trace show t >shown
  fauxnic trace show t --proc 1 >>shown
  expect_equal "$(tr -d '[:print:]\n' <shown | wc -c)" 0
  expect_equal "$(grep -cF '\u001b[2J\u009b' shown)" 2
}

test_a_cut_trace_is_shown_with_a_warning() {
  write_trace
  truncate -s -9 t
  expect_status 0 fauxnic trace show t
  expect_text out '12 lines'
  expect_text err 'warning: t:13: the trace is cut short'
  passes '8 13' --errors
  expect_text err 'cut short'
}

refused() {
  expect_status 2 fauxnic trace show "${@:2}"
  expect_text err "$1"
}

test_bad_input() {
  write_trace
  refused 'cannot read missing' missing
  refused 'this is no trace' "$CAPTURES/rc_send.pcap"
  refused '--op: "send" is not one of post_send' t --op send
  refused '--qpn: "x" is not a whole number' t --qpn x
  refused '--from: "5" needs a unit' t --from 5
  refused 'later than --until' t --from 2ms --until 1ms
  refused 'takes no filters' t --request 10 --errors
  refused 'only with --request' t --seed 2
  refused 'only with --request' t --fault drop
  sed -i '9s/"qp":4/"qp":44/' t
  refused 't:9: "qp" is 44, which is an unknown handle' t
  expect_empty out
  refused 't:9: ' t --errors
}
