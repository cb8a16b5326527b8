# shellcheck shell=bash disable=SC2016
# One request's life, and the exports.

# record [OPTION...] leaves t.jsonl, of a flow with an awkward name.
record() {
  printf '[[flow]]\nsrc = 1\ndst = 0\nsize = "16KiB"\ncount = 40\ndepth = 4\nname = "bulk"\n' >s.toml
  expect_status 0 fauxnic sim s.toml --record plain.jsonl --result result.json "$@"
  sed 's/"name":"bulk"/"name":"=a,\\"b\\u001b[2J"/' plain.jsonl >t.jsonl
}

record_losses() { record --model-events --set network.loss=0.02 --set ack_timeout=30us; }

# A connected pair in lines 1 to 11. usage: pair ATTRIBUTES
pair() {
  echo '{"fauxnic_trace":1}'
  local end
  for end in 1 2; do
    echo "{\"op\":\"open\",\"id\":${end}1,\"gids\":[\"127.0.0.$end\"]}"
    echo "{\"op\":\"alloc_pd\",\"id\":${end}2,\"context\":${end}1}"
    echo "{\"op\":\"create_cq\",\"id\":${end}3,\"context\":${end}1}"
    echo "{\"op\":\"create_qp\",\"id\":$end,\"qpn\":$end,\"pd\":${end}2,\"send_cq\":${end}3,\"recv_cq\":${end}3}"
  done
  for end in 1 2; do
    echo "{\"op\":\"modify_qp\",\"qp\":$end,\"state\":\"RTS\",\"dgid\":\"127.0.0.$((3 - end))\",\"dest_qpn\":$((3 - end)),$1}"
  done
}

# Turns a CSV file into JSON.
rows() { python3 -c 'import csv, json, sys; json.dump(list(csv.DictReader(sys.stdin)), sys.stdout)'; }

test_a_life_is_told_from_the_traces_own_events_even_in_a_tail() {
  pair '"rnr_retry":7' >t.jsonl
  cat >>t.jsonl <<'END'
{"t":900,"op":"post_send","qp":1,"wr_id":1,"opcode":"SEND"}
{"t":950,"op":"model","event":"sent","qp":1,"request":70,"packet":"only","psn":4}
{"t":1000,"op":"post_send","qp":1,"wr_id":255,"opcode":"SEND","flags":["SIGNALED"]}
{"t":1000,"op":"model","event":"doorbell","qp":1,"request":71,"takes":500}
{"t":1600,"op":"model","event":"sent","qp":1,"request":71,"packet":"only","psn":5,"takes":7}
{"t":1600,"op":"model","event":"dropped","qp":1,"request":71,"packet":"only","psn":5,"reason":"lost_on_link"}
{"t":1700,"op":"model","event":"retired","qp":1,"request":70}
{"t":9000,"op":"model","event":"resent","qp":1,"request":71,"packet":"only","psn":5}
{"t":9900,"op":"model","event":"retired","qp":1,"request":71,"takes":100,"pcie":600,"recovery":8400}
{"t":10040,"op":"completion","qp":1,"wr_id":255,"opcode":"SEND"}
END
  expect_status 0 fauxnic trace show t.jsonl --request 14
  expect_empty err
  diff - out <<'END'
Line 14: SEND of 0 bytes with wr_id 0xff, posted at 1000 ns to QP 0x1 on 127.0.0.1

    ns after
           0  it is posted
           0  the doorbell rings
         500  it reaches the NIC
         600  its packet (PSN 5) leaves
         600  its packet (PSN 5) is dropped: lost_on_link
        8000  its packet (PSN 5) leaves again
        8900  the NIC retires it with SUCCESS
        9000  its completion is in memory
        9040  the program gets SUCCESS, on line 21

Its latency by cause, in ns: pcie 600, recovery 8400
END
}

test_a_trace_without_events_is_replayed_and_says_so() {
  pair '"rnr_retry":2,"min_rnr_timer":1' >t.jsonl
  echo '{"t":10,"op":"post_send","qp":1,"opcode":"SEND","flags":["SIGNALED"]}' >>t.jsonl
  cp t.jsonl wrong.jsonl
  echo '{"op":"completion","qp":1,"status":"RNR_RETRY_EXC_ERR"}' >>t.jsonl
  expect_status 0 fauxnic trace show - --request 12 <t.jsonl
  expect_text err "the times are the model's"
  expect_equal "$(grep -c 'an RNR NAK (PSN 0) comes back' out)" 3
  expect_text out 'the program gets RNR_RETRY_EXC_ERR, on line 13'

  echo '{"op":"completion","qp":1,"opcode":"SEND"}' >>wrong.jsonl
  expect_status 1 fauxnic trace show wrong.jsonl --request 12
  expect_text err 'wrong.jsonl:13: the replay diverges'
  expect_text out 'retires it with RNR_RETRY_EXC_ERR'
}

test_a_long_life_keeps_its_ends() {
  pair '"rnr_retry":7,"min_rnr_timer":1' >t.jsonl
  cat >>t.jsonl <<'END'
{"op":"post_send","qp":1,"opcode":"SEND","flags":["SIGNALED"]}
{"t":10000000,"op":"post_recv","qp":2}
END
  expect_status 0 fauxnic trace export t.jsonl --out t.csv
  expect_status 0 fauxnic trace show t.jsonl --request 12
  expect_text out 'the NIC retires it with SUCCESS'
  (($(wc -l <out) < 1040)) || fail "the story has $(wc -l <out) lines"
  # A try takes four steps, and the doorbell and the retirement two more.
  local naks shown omitted
  naks=$(rows <t.csv | jq -r '.[0].naks')
  shown=$(grep -cE 'PSN|rings|retires' out)
  omitted=$(grep -oP '\d+(?= steps left out)' out)
  expect_equal $((shown + omitted)) $((4 * (naks + 1) + 2))
}

test_the_table_agrees_with_the_result() {
  record_losses
  expect_status 0 fauxnic trace export t.jsonl --out t.csv
  expect_empty err
  rows <t.csv | jq '{rows: ., flow: $result[0].flows[0]}' --slurpfile result result.json >both.json
  expect_json both.json '.rows | map(.line | tonumber) == '"$(grep -n post_send t.jsonl | cut -d: -f1 | jq -cs .)"
  expect_json both.json '.rows | all(.status == "SUCCESS" and .bytes == "16384" and (.name | startswith("\u0027=a,\"b")))'
  expect_json both.json '.rows | any(.drops != "0" and .resends != "0")'
  expect_json both.json '.rows | all([.posted_ns, .doorbell_ns, .fetched_ns, .first_sent_ns, .last_sent_ns,
    .arrived_ns, .replied_ns, .answered_ns, .retired_ns, .visible_ns, .polled_ns | tonumber] | . == sort)'
  expect_json both.json '.rows as $rows | .flow.latency_breakdown_ns | to_entries
    | length == 8 and all(.key as $cause | .value - ($rows | map(.[$cause + "_ns"] | tonumber) | add / length) | fabs < 1)'

  expect_status 0 fauxnic trace show t.jsonl --request "$(jq -r '.rows[0].line' both.json)"
  expect_text out '"=a,"b\?\[2J"$'
}

test_options_ask_for_a_replay_of_a_trace_that_has_events() {
  record --model-events
  local last='map(.polled_ns | tonumber) | max'
  expect_status 0 fauxnic trace export t.jsonl --out - --format csv
  local recorded
  recorded=$(rows <out | jq "$last")
  expect_status 0 fauxnic trace export t.jsonl --out - --format csv --set network.link_rate=25Gbps
  expect_text err 'from a replay with these options'
  rows <out >slow.json
  expect_json slow.json "length == 40 and ($last) > 3 * $recorded"
}

test_faults_strike_the_replay_of_a_view() {
  record --set ack_timeout=30us
  local line
  line=$(grep -m1 -n '"post_send"' t.jsonl | cut -d: -f1)
  expect_status 0 fauxnic trace show t.jsonl --request "$line" --fault drop:opcode=write,nth=1
  expect_text out 'is dropped'
  printf '[[fault]]\nkind = "link-down"\n' >down.toml
  expect_status 1 fauxnic trace export t.jsonl --out t.csv --config down.toml
  expect_text err RETRY_EXC_ERR
}

test_the_timeline_has_paired_slices_on_a_track_for_each_stage() {
  record_losses
  expect_status 0 fauxnic trace export t.jsonl --out t.json
  expect_json t.json '.traceEvents | map(select(.ph == "M") | .args.name) == ["QP 0x111 on 127.0.0.2, \"=a,\"b\u001b[2J\""]'
  expect_json t.json '.traceEvents | map(select(.ph != "M")) | all(has("cat") and .pid > 0) and (group_by(.id2.local)
    | all(map(.ph) == ["n"] or (map(.ph) == ["b", "e"] and .[0].name == .[1].name and .[0].ts <= .[1].ts)))'
  expect_json t.json '[.traceEvents[] | select(.ph == "b").name] | group_by(.) | map(select(length == 40)[0][2:])
    | contains(["request", "fetch", "send", "deliver", "respond", "return", "complete"])'
  expect_json t.json '[.traceEvents[] | select(.ph == "n").name] | unique == ["drops", "naks", "resends"]'
  # Its times are in microseconds.
  expect_json t.json "[.traceEvents[].ts] | max * 1000 - $(jq '.flows[0].fct_ns' result.json) | fabs < 100"
}

test_the_capture_has_the_packets_of_the_run() {
  record --pcap run.pcap
  expect_status 0 fauxnic trace export t.jsonl --out t.pcap
  local file
  for file in run t; do
    tshark -r $file.pcap -T fields -e ip.src -e frame.len -e infiniband.bth.opcode \
      -e infiniband.bth.psn 2>shark.err | sort >$file.txt
  done
  (($(wc -l <t.txt) >= 200)) || fail "the capture has $(wc -l <t.txt) packets"
  diff run.txt t.txt
}

test_bad_input_is_refused_and_nothing_is_lost() {
  pair '"rnr_retry":7' >t.jsonl
  echo '{"op":"post_send","qp":1,"opcode":"SEND","errno":"ENOMEM"}' >>t.jsonl
  expect_status 2 fauxnic trace show t.jsonl --request 12
  expect_text err 't.jsonl:12: the post failed with ENOMEM'
  expect_status 2 fauxnic trace show t.jsonl --request 3
  expect_text err 't.jsonl:3: only a post_send has a life to show'
  expect_status 2 fauxnic trace show t.jsonl --request 99
  expect_text err 't.jsonl:99: there is no post_send'

  expect_status 2 fauxnic trace export t.jsonl --out t.txt
  expect_text err 'end the name in .json, .csv or .pcap'
  expect_status 2 fauxnic trace export t.jsonl --out t.jsonl --format csv
  expect_text err 'would overwrite the file of the trace'
  expect_status 2 fauxnic trace export t.jsonl --out /dev/full --format csv
  echo precious >old.csv
  expect_status 2 fauxnic trace export t.jsonl --out old.csv --set network.link_rate=fast
  echo '{"op":"destroy","id":99}' >>t.jsonl
  expect_status 2 fauxnic trace export t.jsonl --out old.csv
  expect_text err 't.jsonl:13: .*unknown handle'
  expect_text old.csv precious
}
