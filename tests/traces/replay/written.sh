# shellcheck shell=bash
# Replays of traces that are written by hand, each of which shows one rule.

# end N [TYPE [MORE_KEYS]]: process N, on host N. Its handles are N1 to N5, its QP number is N7 and
# its key N9.
end() {
  local n=$(($1 + 1)) own="\"proc\":$1"
  cat <<END
{"op":"open",$own,"id":${n}1,"gids":["10.0.0.$n"]}
{"op":"alloc_pd",$own,"id":${n}2,"context":${n}1}
{"op":"create_cq",$own,"id":${n}3,"context":${n}1}
{"op":"reg_mr",$own,"id":${n}4,"pd":${n}2,"addr":"0x7f0000001000","length":1048576,"lkey":${n}9,"access":["LOCAL_WRITE","REMOTE_WRITE","REMOTE_READ","REMOTE_ATOMIC","MW_BIND"]}
{"op":"create_qp",$own,"id":${n}5,"pd":${n}2,"send_cq":${n}3,"recv_cq":${n}3,"qpn":${n}7,"sq_sig_all":true,"type":"${2:-RC}"${3:-}}
END
}

# connect N PEER [MORE_KEYS]
connect() {
  echo "{\"op\":\"modify_qp\",\"proc\":$1,\"qp\":$(($1 + 1))5,\"state\":\"RTS\",\"dgid\":\"10.0.0.$(($2 + 1))\",\"dest_qpn\":$(($2 + 1))7${3:-}}"
}

header() { echo '{"fauxnic_trace":1}'; }
# pair [MORE_KEYS] has 13 lines.
pair() { header && end 0 && end 1 && connect 0 1 "${1:-}" && connect 1 0 "${1:-}"; }

# Each takes a process and then more keys.
post() { echo "{\"op\":\"post_send\",\"proc\":$1,\"qp\":$(($1 + 1))5,\"opcode\":\"$2\",\"sges\":[[\"0x7f0000001000\",$3,$(($1 + 1))9]],\"remote_addr\":\"0x7f0000001000\"${4:-}}"; }
receive() { echo "{\"op\":\"post_recv\",\"proc\":$1,\"qp\":$(($1 + 1))5,\"sges\":[[\"0x7f0000001000\",4096,$(($1 + 1))9]]${2:-}}"; }
completion() { echo "{\"op\":\"completion\",\"proc\":$1,\"qp\":$(($1 + 1))5${2:-}}"; }

replays() { expect_status 0 fauxnic replay "$@" --result result.json; }
replays_on_both() {
  replays "$1"
  expect_status 0 fauxnic run -- fauxnic replay "$1" --backend hardware
  expect_text out "$(grep -c '"completion"' "$1") completions were as recorded"
}
ends_near() { expect_json result.json ".sim_time_ns - $1 | . >= 0 and . < ${2:-20000}"; }

every_operation() {
  pair
  receive 1 ',"wr_id":1' && receive 1 ',"wr_id":2'
  post 0 SEND_WITH_IMM 100 ',"wr_id":3,"imm":77,"more":true'
  post 0 RDMA_WRITE_WITH_IMM 9000 ',"wr_id":4,"rkey":29,"imm":78'
  post 0 RDMA_READ 9000 ',"wr_id":5,"rkey":29'
  post 0 ATOMIC_FETCH_AND_ADD 8 ',"wr_id":6,"rkey":29'
  completion 1 ',"wr_id":1,"opcode":"RECV","byte_len":100,"imm":77'
  completion 1 ',"wr_id":2,"opcode":"RECV_RDMA_WITH_IMM","byte_len":9000,"imm":78'
  completion 0 ',"wr_id":3,"opcode":"SEND"' && completion 0 ',"wr_id":4,"opcode":"RDMA_WRITE"'
  completion 0 ',"wr_id":5,"opcode":"RDMA_READ"' && completion 0 ',"wr_id":6,"opcode":"FETCH_ADD"'
}

test_the_example_of_the_manual_replays() {
  # shellcheck disable=SC2016
  sed -n '/^```json$/,/^```$/{/^{/p;/^```$/q}' "$(dirname "$(command -v fauxnic)")/../share/doc/fauxnic/docs/trace_format.md" >t
  replays_on_both t
  expect_json result.json '.outcome == "complete" and .flows[0].bytes == 4096'
}

test_every_operation_replays_in_the_model_and_through_verbs() {
  every_operation >t
  replays_on_both t
  expect_json result.json '[.flows[] | [.name, .bytes]] == [["host0/qp0x11", 18108], ["host1/qp0x1b", 0]]'
}

# tampered SED_SCRIPT LINE PATTERN
tampered() {
  every_operation | sed "$1" >t
  expect_status 1 fauxnic replay t --result result.json
  expect_text err "^fauxnic: t:$2: the replay diverges: $3"
  expect_json result.json ".outcome == \"diverged\" and (.divergences[0] | startswith(\"t:$2:\"))"
}

test_each_kind_of_difference_is_a_divergence() {
  tampered '16s/,100,/,101,/' 20 'the length was 100, and is now 101'
  tampered '16s/77/76/' 20 'the immediate was 77, and is now 76'
  tampered '18s/RDMA_READ/RDMA_WRITE/' 24 'the opcode was RDMA_READ, and is now RDMA_WRITE'
  tampered '22{h;d};23G' 22 "the queue's next wr_id was 4, and is now 3"
  tampered '18s/"rkey":29/"rkey":28/' 24 'the status was SUCCESS, and is now REM_ACCESS_ERR'
  expect_text err 'QP 0x11 on host 0, made on line 6'
  expect_text err 'posted on line 18'
  expect_text err 'replayed .*"status":"REM_ACCESS_ERR"'
  tampered 15d 20 'this completion never comes'
  tampered 19d 24 'this completion never comes'
  expect_status 1 fauxnic run -- fauxnic replay <(every_operation | sed '16s/77/76/') --backend hardware
  expect_text err ':20: the replay diverges: the immediate'
}

test_a_post_waits_for_the_completion_before_it_and_then_thinks() {
  {
    pair && post 0 RDMA_WRITE 1000000 ',"rkey":29' && completion 0 ',"t":5000000'
    post 0 RDMA_WRITE 8 ',"rkey":29,"t":5300000' && completion 0
  } >t
  replays t --set network.link_rate=8Gbps && ends_near 1320000
  replays t --set network.link_rate=1Gbps && ends_near 8493000
  replays t --set network.link_rate=8Gbps --timing asap && ends_near 1020000
  replays t --set network.link_rate=8Gbps --timing recorded && ends_near 5300000
  replays t --set rate_limit=8Gbps && ends_near 1310000 30000
  replays t --set flow.host0/qp0x11.rate_limit=8Gbps && ends_near 1310000 30000
  # It didn't poll for most of that time.
  sed -i 's/"t":5000000/&,"waited":1000/' t
  replays t && ends_near 5299000
}

test_it_waits_for_another_threads_completion_too() {
  {
    pair && post 0 RDMA_WRITE 1000000 ',"rkey":29' && completion 0 ',"t":1000,"thread":1'
    post 0 RDMA_WRITE 8 ',"rkey":29,"t":301000' && completion 0 ',"thread":1'
  } >t
  replays t --set network.link_rate=8Gbps && ends_near 1320000
}

test_a_program_that_watches_memory_waits_for_the_write() {
  {
    pair
    for round in 0 1 2 3; do post $((round % 2)) RDMA_WRITE 100000 ",\"rkey\":$((2 - round % 2))9,\"t\":$((round * 9000000))"; done
  } >t
  replays t --set network.link_rate=8Gbps && ends_near 408000 40000
}

test_a_datagram_waits_for_its_receive_and_senders_may_overtake() {
  {
    header && for n in 0 1 2; do
      end $n UD
      echo "{\"op\":\"modify_qp\",\"proc\":$n,\"qp\":$((n + 1))5,\"state\":\"RTS\",\"qkey\":5}"
      echo "{\"op\":\"create_ah\",\"proc\":$n,\"id\":$((n + 1))6,\"pd\":$((n + 1))2,\"dgid\":\"10.0.0.1\"}"
    done
    receive 0 ',"t":9000' && receive 0
    post 1 SEND 4000 ',"ah":26,"remote_qpn":17,"remote_qkey":5'
    post 2 SEND 1 ',"ah":36,"remote_qpn":17,"remote_qkey":5'
    completion 0 ',"opcode":"RECV","byte_len":4040,"src_qp":27'
    completion 0 ',"opcode":"RECV","byte_len":41,"src_qp":37'
  } >t
  replays_on_both t
  replays t --timing asap --set network.link_rate=1Gbps
  sed -i 's/"byte_len":41/"byte_len":42/' t
  expect_status 1 fauxnic replay t
  grep -v '"proc":[12]' t >alone
  replays_on_both alone
}

test_a_sender_that_overtakes_does_not_starve_another_of_a_shared_queue() {
  local receive='{"op":"post_recv","srq":16,"sges":[["0x7f0000001000",4096,19]]}' n
  {
    header && end 0 | head -4 && echo '{"op":"create_srq","id":16,"pd":12,"max_wr":2}'
    for n in 1 2; do
      echo "{\"op\":\"create_qp\",\"id\":$n,\"pd\":12,\"send_cq\":13,\"recv_cq\":13,\"srq\":16,\"qpn\":$n}"
      end $n && connect $n 0 | sed "s/:17}/:$n}/"
      echo "{\"op\":\"modify_qp\",\"qp\":$n,\"state\":\"RTS\",\"dgid\":\"10.0.0.$((n + 1))\",\"dest_qpn\":$((n + 1))7}"
    done
    echo "$receive" && echo "$receive"
    # They took turns then, but now the first has sent all of its messages before the second starts.
    for _ in {1..5}; do post 1 SEND 1; done
    for _ in {1..5}; do post 2 SEND 2 ',"t":5000000'; done
    for n in 1 2 1 2 1 2 1 2 1 2; do
      echo "{\"op\":\"completion\",\"qp\":$n,\"opcode\":\"RECV\",\"byte_len\":$n}" && echo "$receive"
    done | head -n -3 && echo '{"op":"completion","qp":2,"opcode":"RECV","byte_len":2}'
  } >t
  replays_on_both t
  expect_json result.json '[.flows[].messages] | add == 10'
  jq -c 'if .op == "create_srq" then {op: "open_xrcd", id: 17, context: 11}, . + {xrcd: 17, cq: 13}
    elif .op == "create_qp" and .srq then {op, id, qpn, type: "XRC_RECV", xrcd: 17}
    elif .op == "create_qp" then .type = "XRC_SEND"
    elif .op == "completion" then .cq = 13 else . end' t >xrc
  replays xrc
  # Nor is the other starved while it is its own completion that the trace awaits.
  local trace
  for trace in t xrc; do
    jq -cs '(map(.op) | index("completion")) as $at | .[:$at][], {op: "completion", proc: 0, qp: 35}, .[$at:][]' $trace >sent
    replays sent
    expect_json result.json '.sim_time_ns < 1e8'
  done
  # No more is lent than the trace itself had posted.
  sed -i '/post_recv/{x;s/^/./;/^.\{3,4\}$/{x;d};x}' t
  expect_status 1 fauxnic replay t
  expect_text err 'this completion never comes'
}

test_a_teardown_waits_for_the_requests_before_it() {
  { pair && post 0 RDMA_WRITE 1000000 ',"rkey":29' && echo '{"op":"destroy","proc":1,"id":21}' && completion 0; } >t
  replays_on_both t
}

test_what_a_teardown_spoiled_is_spoiled_again() {
  {
    pair ',"timeout":8' && post 0 RDMA_WRITE 8 ',"rkey":29,"wr_id":1' && post 0 RDMA_WRITE 8 ',"rkey":29,"wr_id":2'
    echo 'TEARDOWN' && completion 0 ',"wr_id":1' && completion 0 ',"wr_id":2,"status":"STATUS"'
  } >template
  sed 's/TEARDOWN/{"t":900000,"op":"modify_qp","qp":15,"state":"ERR"}/; s/STATUS/WR_FLUSH_ERR/' template >t
  replays_on_both t
  sed 's/TEARDOWN/{"t":900000,"op":"destroy","proc":1,"id":21,"exit":true}/; s/STATUS/RETRY_EXC_ERR/' template >t
  replays_on_both t
  sed 's/TEARDOWN/{"t":900000,"op":"destroy","proc":1,"id":24}/; s/STATUS/REM_ACCESS_ERR/' template >t
  replays_on_both t
}

test_the_networks_errors_come_again_only_if_injected() {
  {
    pair && receive 1 && receive 1
    post 0 SEND 8 ',"wr_id":1' && post 0 SEND 8 ',"wr_id":2' && post 0 SEND 8 ',"wr_id":3'
    completion 1 ',"opcode":"RECV"' && echo '' && completion 0 ',"wr_id":1'
    completion 0 ',"wr_id":2,"status":"RETRY_EXC_ERR"' && completion 0 ',"wr_id":3,"status":"WR_FLUSH_ERR"'
  } >t
  expect_status 1 fauxnic replay t
  expect_text err 'try --errors inject'
  replays t --errors inject
  expect_json result.json '.flows[0].counters.timeouts == 8 and .flows[1].counters.requests_executed == 1'
  # This time it was the answer that was lost.
  sed -i "s/^$/$(completion 1 ',"opcode":"RECV"')/" t
  replays t --errors inject
  expect_json result.json '.flows[1].counters.requests_executed == 2'
}

test_a_missing_peer_accepts_sends_and_refuses_as_the_trace_shows() {
  every_operation | grep -v '"proc":1' >sender
  replays_on_both sender
  every_operation | grep -v '"proc":0' >receiver
  replays_on_both receiver
  local status
  for status in RNR_RETRY_EXC_ERR/SEND REM_INV_REQ_ERR/SEND REM_OP_ERR/SEND REM_ACCESS_ERR/RDMA_READ; do
    {
      header && end 0 && connect 0 1 ',"rnr_retry":1,"sq_psn":99'
      post 0 "${status#*/}" 64 ',"rkey":5' && completion 0
      post 0 "${status#*/}" 64 ',"rkey":5' && completion 0 ",\"status\":\"${status%/*}\""
    } >t
    replays_on_both t
  done
}

test_windows_follow_their_keys() {
  {
    pair && receive 1
    echo '{"op":"alloc_mw","proc":1,"id":26,"pd":22,"type":2,"rkey":1279}'
    post 1 BIND_MW 4096 ',"rkey":1024,"mw_access":"REMOTE_WRITE"' && completion 1 ',"opcode":"BIND_MW"'
    post 0 RDMA_WRITE 64 ',"rkey":1024,"t":50000' && completion 0
    post 0 SEND_WITH_INV 8 ',"rkey":1024' && completion 0 && completion 1 ',"opcode":"RECV"'
    post 0 RDMA_WRITE 64 ',"rkey":1024' && completion 0 ',"status":"REM_ACCESS_ERR"'
  } >t
  replays t
  expect_status 2 fauxnic run -- fauxnic replay t --backend hardware
  expect_text err 't:15: a memory window can be replayed only in the model'
}

test_a_trace_reaches_no_memory_but_the_replays() {
  local change
  for change in 's/"remote_addr":"[^"]*"/"remote_addr":"0x400000"/' 's/"rkey":29/"rkey":19/'; do
    { pair && post 0 RDMA_WRITE 64 ',"rkey":29' && completion 0 ',"status":"REM_ACCESS_ERR"'; } | sed "$change" >t
    replays_on_both t
  done
  { pair && post 0 RDMA_READ 1048577 ',"rkey":29' && completion 0 ',"status":"LOC_PROT_ERR"'; } |
    sed '/"proc":1.*"length"/s/1048576/2000000/' >t
  replays_on_both t
}

test_a_real_device_is_given_no_key_or_window_that_is_not_the_replays() {
  local opcode
  { pair && post 0 BIND_MW 64 ',"rkey":29'; } >t
  expect_status 2 fauxnic run -- fauxnic replay t --backend hardware
  expect_text err 't:14: a memory window can be replayed only in the model'
  # Verbs keeps the key to invalidate where it keeps the immediate.
  for opcode in LOCAL_INV SEND_WITH_INV; do
    { pair && receive 1 && post 0 $opcode 8 ',"rkey":7,"imm":16843009'; } >t
    expect_status 0 fauxnic run --record given -- fauxnic replay t --backend hardware
    expect_equal "$(jq 'select(.op == "post_send").rkey' given)" $((0xffffff00))
  done
}

test_a_trace_as_people_save_it_gives_the_same_result() {
  every_operation >clean
  replays clean
  local digest form
  digest=$(jq .digest result.json)
  sed 's/$/\r/' clean >crlf
  tr '\n' '\r' <clean >returns
  { printf '\xef\xbb\xbf' && sed 'G;s/^/ \t/' clean; } >bom_and_blanks
  jq -c 'to_entries | reverse | from_entries | .note = "mine"' clean >reordered
  head -c -1 clean >unterminated
  sed -E 's/(:[0-9]+)([,}])/\1.0\2/g' clean >floats
  { head -5 clean | zstd -q && tail -n +6 clean | zstd -q; } >two_frames
  for form in crlf returns bom_and_blanks reordered unterminated floats two_frames; do
    replays $form && expect_empty err
    expect_equal "$(jq .digest result.json)" "$digest"
  done
  zstd -q <clean | replays -
  expect_equal "$(jq .digest result.json)" "$digest"
}

test_a_truncated_trace_replays_up_to_the_cut() {
  every_operation >written
  replays written --record whole
  replays whole && expect_empty err
  head -17 whole >at_a_line
  { cat at_a_line && sed -n 18p whole | head -c 30; } >within_a_line
  { zstd -q <at_a_line && tail -n +18 whole | zstd -q | head -c 20; } >within_a_frame
  for form in at_a_line within_a_line within_a_frame; do
    replays $form
    expect_text err "warning: $form:17: the trace is cut short"
    expect_json result.json '.flows[0].messages == 2'
  done
  zstd -q <whole | head -c 30 >within_the_header
  expect_status 2 fauxnic replay within_the_header
  expect_text err 'within_the_header:1: the trace is cut short before the end of its header'
}

test_a_mistake_in_a_last_line_without_a_line_end_is_no_cut() {
  { every_operation && completion 0 ' "wr_id":7' | tr '\n' ' '; } >t
  expect_status 2 fauxnic replay t
  expect_text err 't:26: the line is not JSON'
  { echo '{"fauxnic_trace":1,"release":"0"}' && printf '{"op":"open","id":1,"program":"{}'; } >t
  replays t
  expect_text err 'warning: t:1: the trace is cut short'
}

# refused SED_SCRIPT PATTERN
refused() {
  every_operation | sed "$1" >t
  expect_status 2 fauxnic replay t --result result.json
  expect_text err "^fauxnic: t:$2"
  [[ ! -e result.json ]] || fail "it began to write"
}

test_a_bad_line_is_named_before_anything_runs() {
  refused '1s/1/2,"novelty":1/' '1: format 2 needs a newer fauxnic'
  refused 1d '1: this is no trace'
  refused '1s/}/,}/' '1: the line is not JSON'
  refused d '1: the trace is empty'
  refused '1s/}/,"config":{"\\u001b[2J":"1"}}/' '1: .*\\u001b.2J'
  refused '20s/"qp"/qp/' '20: the line is not JSON'
  refused '20s/"qp":25/"qp":26/' '20: "qp" is 26, which is an unknown handle'
  refused '20s/"qp":25/"qp":24/' '20: "qp" is 24, which is a memory region and not a queue pair'
  refused '8s/"id":22/"id":12/' '8: "id" is 12, which line 3 has already taken'
  refused '11s/"send_cq":23/"send_cq":13/' '11: "send_cq" is 13, which belongs to another context'
  refused '16s/"opcode"/"opcod"/' '16: unknown key "opcod"; did you mean "opcode"'
  refused '16s/post_send/post-send/' '16: unknown op "post-send"; did you mean "post_send"'
  refused '16s/SEND_WITH_IMM/SHOUT/' '16: "opcode" must be one of RDMA_WRITE, '
  refused '16s/"imm":77/"imm":-1/' '16: "imm" must be a whole number'
  refused '16s/"imm":77/"imm":4294967296/' '16: "imm" must be a whole number from 0 to 4294967295'
  refused '16s/"imm":77/&,&/' '16: "imm" is there twice'
  refused '5s/1048576/"0xffffffffffffffff"/' '5: the region wraps around'
  refused '12s/}/,"mtu":1000}/' '12: "mtu" must be 256'
  refused '6s/RC/RAW_PACKET/' '6: only RC, UC, UD and XRC'
  # shellcheck disable=SC2016
  refused '$a{"fauxnic_trace":1}' '26: another trace begins here'
}

test_past_a_limit_comes_a_refusal() {
  { header && head -c 2000000 /dev/zero | tr '\0' x; } >t
  expect_status 2 fauxnic replay t
  expect_text err 't:2: the line is longer than the limit of 1MiB'
  truncate -s 2G zeros
  zstd -q zeros -o stated
  { header; yes "$(printf '{"op":"end","note":"%0100000d"}' 0)" | head -c 1100M || true; } | zstd -q -1 >streamed
  for form in stated streamed; do
    expect_status 2 fauxnic replay $form
    expect_text err 'a zstd frame holds more than the limit of 1GiB'
  done
}

test_options_that_cannot_apply_are_refused() {
  every_operation >t
  while IFS='|' read -r options pattern; do
    # shellcheck disable=SC2086
    expect_status 2 fauxnic replay t $options
    expect_text err "$pattern"
  done <<'END'
--timing fast|is not one of causal, recorded, asap
--backend hardware --pcap x|--pcap can't apply to a real device
--backend hardware --errors inject|--errors inject can't apply
--set network.hosts=1|t needs 2 hosts
--set flow.host0/qp0x12.rate_limit=1Gbps|did you mean "host0/qp0x11"
--set flow.bulk.size=1B|a replay takes only rate_limit
--set retries=1|can't apply to a trace
--set rate_limit=1Gbps --set pacing.scheduler=round-robin|does no pacing
--record t|would overwrite the file of the trace
END
}

test_it_has_every_output_of_a_simulation() {
  every_operation >t
  replays t --csv flows.csv --series series.csv --pcap t.pcap --vcd t.vcd --frames frames.csv
  expect_text flows.csv '^host0/qp0x11,0,1,complete'
  expect_text series.csv ',goodput_gbps,host0/qp0x11,'
  expect_text t.vcd enddefinitions
  expect_equal "$(wc -l <frames.csv)" 513
  expect_equal "$(tshark -r t.pcap -Y 'infiniband.bth.opcode == 20' 2>/dev/null | wc -l)" 1
}

# Process 1 polls before its call, which takes longer in the model than it did in the trace.
test_no_process_destroys_an_object_under_the_call_of_another() {
  local id call timing
  while read -r id call; do
    {
      pair
      echo '{"op":"create_srq","id":16,"pd":12}'
      echo '{"op":"open_xrcd","id":17,"context":11,"inode":1}'
      post 1 RDMA_WRITE 65536 ',"rkey":19' && completion 1
      echo "{\"proc\":1,\"id\":18,$call}"
      echo "{\"op\":\"destroy\",\"proc\":2,\"id\":$id}"
    } >t
    for timing in causal recorded asap; do expect_status 0 fauxnic replay t --timing $timing; done
  done <<'END'
12 "op":"reg_mr","pd":12,"length":8,"lkey":1
12 "op":"alloc_mw","pd":12,"type":2,"rkey":512
12 "op":"create_ah","pd":12,"dgid":"10.0.0.1"
12 "op":"create_srq","pd":12
13 "op":"create_srq","pd":12,"xrcd":17,"cq":13
13 "op":"create_qp","type":2,"pd":12,"send_cq":13,"recv_cq":13,"qpn":6
16 "op":"create_qp","type":65538,"pd":12,"recv_cq":13,"srq":16,"qpn":6
17 "op":"create_qp","type":10,"xrcd":17,"qpn":6
END
}
