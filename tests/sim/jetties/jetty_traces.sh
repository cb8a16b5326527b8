# shellcheck shell=bash disable=SC2016
# Traces of jetties: those of scenarios, and those that are written to show one rule each.

scenario() {
  printf '[nic]\nprofile = "ub"\n[network]\nhosts = 3\n'
  printf '[[workload]]\nkind = "all-to-all"\nprocesses = 2\ncount = 20\ndepth = 4\n%s\n' \
    $'op = "send"\nsize = "9kB"' $'size = "20kB"\nbatch = 2\nat_once = 2' \
    $'op = "read"\nsize = "5kB"' 'op = "fetch-add"' $'size = "1kB"\ntransport = "rc"'
}

replays() { expect_status 0 fauxnic replay "$@" --result result.json; }
diverges() {
  expect_status 1 fauxnic replay "${@:2}"
  expect_text err "$1"
}
refuses() {
  expect_status 2 fauxnic replay "${@:2}"
  expect_text err "$1"
}

test_a_scenario_replays_on_jetties() {
  scenario >s.toml
  expect_status 0 fauxnic sim s.toml --set network.loss=0.005 --set ack_timeout=1ms --result plain.json
  expect_status 0 fauxnic sim s.toml --set network.loss=0.005 --set ack_timeout=1ms --result recorded.json --record t
  expect_equal "$(jq -c 'del(.command)' plain.json recorded.json | uniq | wc -l)" 1
  expect_status 0 fauxnic trace show t
  expect_equal "$(grep -c ' JETTY ' out)" 6
  expect_text out 'SEND_WITH_IMM +480 +4320000'
  # Loss has put completions out of order.
  jq -es 'map(select(.op == "completion" and .opcode == "SEND" and .qp == 4).wr_id) | . != sort' t >/dev/null

  local timing
  for timing in causal recorded asap; do
    replays t --timing "$timing"
    expect_json result.json '[.flows[] | select(.service == "JETTY").messages] == [320, 320, 320, 320, 320, 320]'
  done
  replays t --set network.loss=0 --record again
  replays again
  refuses 'a jetty can be replayed only in the model' t --backend hardware
  refuses "has jetties, and a replay can't limit their rates" t --set rate_limit=1Gbps
}

test_a_replay_on_slower_links_ends_when_the_scenario_would() {
  local workload
  for workload in 'kind="ring-all-reduce"' $'kind="all-to-all"\nat_once=1\nop="send"'; do
    printf 'nic.profile = "ub"\nnetwork.hosts = 4\n[[workload]]\nsize = "1MiB"\n%s\n' "$workload" >s.toml
    expect_status 0 fauxnic sim s.toml --record t --result before.json
    expect_status 0 fauxnic sim s.toml --set network.link_rate=25Gbps --result simulated.json
    replays t --set network.link_rate=25Gbps
    jq .sim_time_ns before.json simulated.json result.json | jq -cs . | tee times.json
    expect_json times.json '.[1] > 2 * .[0] and (.[2] / .[1] - 1 | fabs) < 0.05'
  done
}

test_a_flow_that_fails_leaves_a_sound_trace() {
  printf '%s\n' 'nic.profile = "ub"' 'ack_timeout = "10us"' '[[flow]]' 'src = 0' 'dst = 1' \
    'size = "64KiB"' 'count = 99' 'depth = 64' >s.toml
  expect_status 1 fauxnic sim s.toml --record t --fault link-down:host=1,at=30us
  expect_equal "$(jq -r '.status | values' t | uniq)" RETRY_EXC_ERR
  replays t --errors inject
}

test_the_tools_follow_completions_that_are_out_of_order() {
  scenario >s.toml
  local lossy=(fauxnic sim s.toml --set network.loss=0.005 --set ack_timeout=1ms)
  expect_status 0 "${lossy[@]}" --record t
  expect_status 0 "${lossy[@]}" --record latest --keep 100kB
  (($(wc -l <latest) < $(wc -l <t))) || fail "the tail is the whole"
  replays latest
  expect_status 0 fauxnic trace diff t t
}

test_what_a_trace_or_an_import_would_lack_is_said() {
  printf '%s\n' 'nic.profile = "ub"' '[[flow]]' 'src = 0' 'dst = 1' 'size = "9kB"' >s.toml
  expect_status 2 fauxnic sim s.toml --record t --model-events
  expect_text err "can't follow a scenario's jetties"
  expect_status 0 fauxnic sim s.toml --record t --set flow.0.rate_limit=1Gbps --pcap wire.pcap
  expect_text err "won't have the limits and priorities"
  expect_status 2 fauxnic trace import wire.pcap --out imported
  expect_text err "the jetties' transport can't be imported"
}

# line PROCESS OP KEYS
line() { echo "{\"op\":\"$2\",\"proc\":$1,$3}"; }

# end N [MORE_KEYS]: process N, on host N, with its handles N1 to N7. Its jetty's
# number is N8, its key N9, and the token of each is 5.
end() {
  line "$1" open "\"id\":${1}1,\"gids\":[\"10.0.0.$1\"]"
  line "$1" alloc_pd "\"id\":${1}2,\"context\":${1}1"
  line "$1" create_cq "\"id\":${1}3,\"context\":${1}1"
  line "$1" reg_mr "\"id\":${1}4,\"pd\":${1}2,\"length\":1048576,\"lkey\":${1}9,\"access\":15,\"token\":5"
  line "$1" create_srq "\"id\":${1}5,\"pd\":${1}2"
  line "$1" create_qp "\"id\":${1}6,\"type\":\"JETTY\",\"qpn\":${1}8,\"pd\":${1}2,\"send_cq\":${1}3,\"recv_cq\":${1}3,\"srq\":${1}5${2:-}"
  line "$1" modify_qp "\"qp\":${1}6,\"state\":\"RTS\",\"qkey\":5,\"rnr_retry\":1,\"timeout\":8"
  line "$1" create_ah "\"id\":${1}7,\"pd\":${1}2,\"dgid\":\"10.0.0.$((3 - $1))\""
}
header() { echo '{"fauxnic_trace":1}'; }
pair() { header && end 1 "${1:-}" && end 2 "${1:-}"; }

# post ID OPCODE LENGTH [MORE_KEYS] from process 1 to process 2. A key that is given again wins.
post() {
  line 1 post_send "\"qp\":16,\"wr_id\":$1,\"opcode\":\"$2\",\"flags\":\"SIGNALED\",\"sges\":[[0,$3,19]],\"ah\":17,\"remote_qpn\":28,\"remote_qkey\":5,\"rkey\":29${4:-}" | jq -c .
}
receive() { line 2 post_recv '"srq":25,"sges":[[0,4096,29]]'; }
sent() { line 1 completion "\"qp\":16,\"wr_id\":$1,\"status\":\"${2:-SUCCESS}\"${3:-}"; }
received() { line 2 completion "\"qp\":26,\"opcode\":\"RECV\",\"src_qp\":18,$1"; }

test_each_request_fails_alone_and_for_its_own_reason() {
  {
    pair ',"max_msg_sz":8192'
    post 1 RDMA_WRITE 500000 ',"flags":["RELAXED"]'
    post 2 RDMA_WRITE 8 ',"remote_qkey":6'
    post 3 SEND 8 ',"remote_qpn":99'
    post 4 SEND 8
    post 5 SEND 8193
    post 6 ATOMIC_FETCH_AND_XOR 8 ',"flags":["STRONG","SIGNALED"]'
    sent 5 LOC_LEN_ERR && sent 3 REM_OP_ERR && sent 6 && sent 2 REM_ACCESS_ERR && sent 4 RNR_RETRY_EXC_ERR
    line 2 post_recv '"t":5000000,"srq":25,"sges":[[0,4096,29]]'
    post 7 SEND_WITH_IMM 100 ',"imm":"0xfedcba9876543210"'
    received '"byte_len":100,"imm":"0xfedcba9876543210"' && sent 7
  } >t
  replays t
  expect_json result.json '.flows[0] | .messages == 3 and .bytes == 500108'

  sed '/"completion"/s/0xfedcba98/0xfedcba99/' t >other
  diverges 'the immediate was [0-9]+, and is now 18364758544493064720' other
  sed 's/"remote_qkey":6/"remote_qkey":5/' t >other
  diverges 'the status was REM_ACCESS_ERR, and is now SUCCESS' other
}

test_a_timeout_needs_injecting_and_a_flush_waits_for_its_error() {
  {
    pair && receive
    post 1 RDMA_WRITE 8 && post 2 RDMA_READ 8 && sent 2 && sent 1 RETRY_EXC_ERR
    post 3 RDMA_WRITE 8 && post 4 RDMA_WRITE 8 && sent 4
    line 1 modify_qp '"t":9000000,"qp":16,"state":"ERR"'
    sent 3 WR_FLUSH_ERR
    line 1 modify_qp '"qp":16,"state":"RESET"' && line 1 modify_qp '"qp":16,"state":"RTS"'
    post 5 SEND 9 && sent 5 && received '"byte_len":9'
  } >t
  diverges 'try --errors inject' t
  replays t --errors inject
  expect_json result.json '.flows[0].messages == 3 and .flows[0].counters.retransmits > 0 and .sim_time_ns < 2e7'
}

test_a_suspension_holds_only_the_requests_that_follow_it() {
  {
    pair && post 1 RDMA_WRITE 8 && line 1 modify_qp '"qp":16,"state":"SQD"' && post 2 RDMA_WRITE 8 && sent 1
    line 1 modify_qp '"t":5000000,"qp":16,"state":"RTS"' && sent 2
  } >t
  replays t
  expect_json result.json '.sim_time_ns > 5000000'
}

test_a_jfs_sends_to_a_jfr_whose_error_flushes_its_receives() {
  {
    header
    end 1 | sed '/JETTY/{s/JETTY/JFS/;s/,"recv_cq".*/}/}'
    end 2 | sed '/JETTY/{s/JETTY/JFR/;s/"send_cq":23,//}'
    receive && receive && post 1 SEND 5 && sent 1 && received '"byte_len":5'
    line 2 modify_qp '"qp":26,"state":"ERR"'
    line 2 completion '"qp":26,"status":"WR_FLUSH_ERR"'
    post 2 SEND 5 && sent 2 REM_OP_ERR
  } >t
  replays t
  expect_json result.json '[.flows[].service] == ["JFS", "JFR"]'
  { cat t && receive && received '"byte_len":5'; } >other
  (ulimit -v 4000000 && diverges 'the status was SUCCESS, and is now WR_FLUSH_ERR' other)
  line 2 post_send '"qp":26,"opcode":"SEND","ah":27' >>t
  refuses "a JFR can't send" t
}

test_a_request_whose_receive_another_has_taken_is_lent_one() {
  local awaited
  # One thread has both ends. Request 2 had the only receive, and request 3 can't pass it.
  for awaited in 2 3; do
    {
      pair | sed 's/"rnr_retry":1/"rnr_retry":7/' && receive
      post 1 SEND 1 && post 2 SEND 2 ',"t":100000' && post 3 RDMA_READ 8 ',"flags":["STRONG","SIGNALED"]'
      sent "$awaited" && received '"byte_len":2'
      receive && received '"byte_len":1' && sent 1
    } | jq -c 'del(.proc)' >t
    replays t
    expect_json result.json '.flows[0].messages == 3 and .sim_time_ns < 1e7'
  done
}

test_a_message_that_found_no_receive_is_lent_none() {
  { pair && receive && post 1 SEND 1 && post 2 SEND 2 && post 3 RDMA_READ 8 ',"flags":["STRONG","SIGNALED"]'; } >t
  { sent 3 && sent 1 && sent 2 RNR_RETRY_EXC_ERR && received '"byte_len":1'; } >>t
  replays t
}

test_a_request_reaches_the_jetty_that_has_taken_its_targets_number() {
  remake() { end 2 | grep -E 'create_qp|modify_qp'; }
  {
    pair && receive && post 1 SEND 7 && sent 1 && received '"byte_len":7'
    # It waits for a receive while two jetties end, and the next two are posted when there is none.
    post 2 SEND 7 ',"flags":[]' && line 2 destroy '"id":26' && remake && line 2 destroy '"id":26'
    post 3 SEND_WITH_IMM 8 ',"imm":3' && post 4 RDMA_READ 9
    remake && receive && receive && receive && post 5 SEND 7
    received '"byte_len":7' && received '"byte_len":8,"imm":3' && received '"byte_len":7'
    sent 3 && sent 4 && sent 5
  } >t
  replays t
  expect_json result.json '.flows[0].messages == 5 and .sim_time_ns < 1e7'
  received '"byte_len":7' >>t
  refuses 'lacks the other end' t
}

test_a_request_fails_as_it_did_around_the_end_of_its_target() {
  { pair && receive && post 1 SEND 7 && line 2 destroy '"t":900000,"id":26' && sent 1 REM_OP_ERR; } >t
  replays t
  { pair && post 1 SEND 7 && line 2 destroy '"id":26' && sent 1 RNR_RETRY_EXC_ERR; } >t
  replays t
}

test_a_jetty_ends_without_waiting_for_a_message_that_has_no_receive() {
  { pair | sed 's/"rnr_retry":1/"rnr_retry":7/' && post 1 SEND 7 && line 1 destroy '"id":16'; } >t
  replays t
  expect_json result.json '.flows[0].counters.rnr_naks_received | . > 0 and . < 10'
}

test_traces_of_two_ends_replay_only_once_they_are_merged() {
  { pair && receive && post 1 SEND 5 && post 2 RDMA_READ 9 && sent 2 && sent 1 && received '"byte_len":5'; } >t
  local process
  for process in 1 2; do
    jq -c "select(.proc == null or .proc == $process)" t >"half$process"
    refuses 'lacks the other end' "half$process"
  done
  expect_status 0 fauxnic trace merge half1 half2 --out merged
  expect_empty err
  replays merged
  expect_json result.json '[.flows[].bytes] | add == 14'
}

test_a_queue_pair_has_none_of_this() {
  { header && end 1 ',"traits":"IN_ORDER"'; } | sed s/JETTY/UD/ >t
  refuses 'only a jetty has "traits"' t
  { pair && post 1 SEND_WITH_IMM 1 ',"imm":"0x100000000"'; } | sed s/JETTY/UD/ >t
  refuses '"imm" must be' t
  { pair && post 1 ATOMIC_SWAP 8; } | sed s/JETTY/UD/ >t
  refuses "that opcode can't be replayed" t
}
