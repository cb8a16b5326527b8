# shellcheck shell=bash
# `fauxnic trace reduce`.

# reduces TRACE [OPTION...] leaves a trace that replays in `small`, and a list of its posts and
# completions in `kept.json`.
reduces() {
  expect_status 0 fauxnic trace reduce "$@" --out small
  mv out report
  expect_status 0 fauxnic replay small "${@:2}"
  jq -s 'map(select(.op | IN("post_send", "post_recv", "completion")))' small >kept.json
}

test_ten_thousand_recorded_operations_become_the_one_that_failed() {
  expect_status 0 fauxnic run --hosts 2 --timeout 120s --record t.zst --stop-on error -- \
    recorded_program fail 10000 </dev/null
  reduces t.zst
  expect_text report '^REM_ACCESS_ERR of line [0-9]+ is now on line [0-9]+; kept 2 of 20002 lines of operations'
  expect_json kept.json 'map([.op, .wr_id, .status]) ==
    [["post_send", 2989, null], ["completion", 2989, "REM_ACCESS_ERR"]]'
}

# Four flows of 2,500 messages each, in `whole`.
record_a_mix() {
  cat >mix.toml <<'END'
flow = [
  { name = "put", src = 0, dst = 1, size = "64B", count = 2500, depth = 8, batch = 4 },
  { name = "get", src = 2, dst = 1, op = "read", size = "64B", count = 2500, depth = 4 },
  { name = "add", src = 2, dst = 0, op = "fetch-add", count = 2500, depth = 4 },
  { name = "tell", src = 1, dst = 0, op = "send", size = "100B", count = 2500 },
]
END
  expect_status 0 fauxnic sim mix.toml --record whole
}

test_a_short_receive_is_kept_with_the_send_that_met_it() {
  record_a_mix
  jq -sc '(map(.op == "post_recv") | indices(true)[2499]) as $post |
    (map(.opcode == "RECV") | indices(true)[2499]) as $completion |
    .[$post].sges[0][1] = 99 | .[$completion] |= del(.opcode, .byte_len) + {status: "LOC_LEN_ERR"} | .[]' whole >t
  reduces t
  expect_json kept.json 'length <= 4 and .[-1].status == "LOC_LEN_ERR" and
    map(.sges[0][1] | values) == [99, 100]'
  expect_equal "$(grep -c create_qp small)" 2
}

test_an_error_that_a_fault_caused_needs_that_fault() {
  local fault=(--fault 'fail-send:opcode=read')
  cat >s.toml <<'END'
flow = [
  { src = 0, dst = 1, size = "64B", count = 20 },
  { src = 1, dst = 0, op = "read", size = "64B", count = 20, start = "20us" },
]
END
  expect_status 1 fauxnic sim s.toml "${fault[@]}" --record t
  expect_status 1 fauxnic trace reduce t --out small
  reduces t "${fault[@]}"
  expect_json kept.json 'map(.status // .opcode) == ["RDMA_READ", "GENERAL_ERR"]'
}

test_the_region_that_was_gone_is_kept() {
  cat >t <<'END'
{"fauxnic_trace":1}
{"op":"open","id":1,"gids":["10.0.0.1"]}
{"op":"alloc_pd","id":2,"context":1}
{"op":"create_cq","id":3,"context":1}
{"op":"reg_mr","id":4,"pd":2,"length":64,"lkey":7}
{"op":"reg_mr","id":5,"pd":2,"length":64,"lkey":8}
{"op":"create_qp","id":6,"pd":2,"send_cq":3,"recv_cq":3,"qpn":17,"sq_sig_all":true}
{"op":"modify_qp","qp":6,"state":"RTS","dgid":"10.0.0.2","dest_qpn":18}
{"op":"post_send","qp":6,"opcode":"SEND","sges":[[0,8,8]]}
{"op":"completion","qp":6,"opcode":"SEND"}
{"op":"destroy","id":4}
{"op":"post_send","qp":6,"opcode":"SEND","sges":[[0,8,7]]}
{"op":"completion","qp":6,"status":"LOC_PROT_ERR"}
END
  reduces t
  expect_equal "$(jq -r 'select(.op | IN("reg_mr", "destroy")) | "\(.op) \(.id)"' small | xargs)" 'reg_mr 4 destroy 4'
  expect_json kept.json 'length == 2'
}

test_a_flush_is_the_error_only_if_there_is_no_other() {
  reduces "$SAMPLES/rnr_failure.jsonl"
  expect_json kept.json 'map(.status // .op) == ["post_send", "RNR_RETRY_EXC_ERR"]'
  reduces "$SAMPLES/soft_roce_rping.jsonl"
  expect_json kept.json 'map(.status // .op) == ["post_recv", "WR_FLUSH_ERR"]'
  expect_text small '"state":"ERR"'
}

# Its error depends on which packets the network happens to lose, and so on most of its requests.
record_a_lossy_run() {
  printf '%s\n' 'ack_timeout = "20us"' 'retries = 1' "network.loss = $1" \
    'flow = [{ src = 0, dst = 1, size = "64B", count = 1000000 }]' >lossy.toml
  expect_status 1 fauxnic sim lossy.toml --record t
}

test_an_error_of_the_network_needs_injecting() {
  record_a_lossy_run 0.02
  echo precious >old
  expect_status 1 fauxnic trace reduce t --set network.loss=0 --out old
  expect_text err "doesn't give its RETRY_EXC_ERR"
  expect_text err 'try --errors inject'
  expect_equal "$(<old)" precious
  reduces t --set network.loss=0 --errors inject
  expect_json kept.json 'map(.status // .op) == ["post_send", "RETRY_EXC_ERR"]'
}

has_open() { [[ $(readlink /proc/"$1"/fd/*) == *"$PWD/$2"* ]]; }

test_an_interrupted_search_leaves_the_old_output() {
  record_a_lossy_run 0.002
  echo precious >old
  fauxnic trace reduce t --out old &
  local search=$!
  eventually has_open $search old
  kill $search
  expect_status 143 wait $search
  expect_equal "$(<old)" precious
}

refused() {
  expect_status 2 fauxnic trace reduce "${@:2}"
  expect_text err "$1"
  expect_equal "$(<old)" precious
}

test_bad_input_loses_no_file() {
  cp "$SAMPLES/rnr_failure.jsonl" t
  sed '40s/"op"/"po"/' t >corrupt
  echo precious >old
  refused 'no completion failed' "$SAMPLES/ping_pong.jsonl" --out old
  refused 'corrupt:40: ' corrupt --out old
  refused '"always" is not one of natural, inject' t --errors always --out old
  refused 'unknown key "colour"' t --set colour=red --out old
  refused 'cannot write no/folder' t --out no/folder
  refused 'would overwrite the file of the input t' t --out t
  cmp t "$SAMPLES/rnr_failure.jsonl"
}
