# shellcheck shell=bash disable=SC2016
# `fauxnic sim --record`, and how well its traces stand for their scenarios.

# flow NAME KEY=VALUE... from host 1 to host 0, unless it says otherwise.
flow() {
  printf '[[flow]]\nname = "%s"\ndst = 0\n' "$1"
  [[ $* == *src=* ]] || echo 'src = 1'
  printf '%s\n' "${@:2}"
}

mixture() {
  flow writes 'size="64KiB"' count=100 depth=8 batch=4 'working_set="8MiB"' 'page_size="2MiB"'
  flow reads src=2 'op="read"' 'size="20kB"' count=50 depth=4 'rate_limit="8Gbps"'
  flow sends src=3 'op="send"' 'size="2kB"' count=700 depth=16 'wait="interrupt"'
  flow adds src=4 'op="fetch-add"' count=20
  flow rally src=5 'op="send"' 'size="32B"' 'inline="64B"' count=30 'pattern="ping-pong"'
}

test_recording_changes_no_event() {
  mixture >s.toml
  local lossy=(fauxnic sim s.toml --set network.loss=0.002 --set ack_timeout=100us)
  expect_status 0 "${lossy[@]}" --result plain.json
  expect_status 0 "${lossy[@]}" --result recorded.json --record t.jsonl
  expect_status 0 "${lossy[@]}" --result followed.json --record m.jsonl --model-events
  expect_json plain.json '.totals.retransmits > 0'
  expect_equal "$(jq -c 'del(.command)' {plain,recorded,followed}.json | uniq | wc -l)" 1
  expect_text m.jsonl '"event":"resent"'
  expect_equal "$(sed 1d m.jsonl | grep -v '"op":"model"' | cksum)" "$(sed 1d t.jsonl | cksum)"
}

# expect_lines CONDITION gives jq the trace's lines, and `of(NAME; OP)` for those of a flow's source.
expect_lines() {
  jq -es 'def of($name; $op): (.[] | select(.name == $name).id) as $qp
            | map(select(.qp == $qp and .op == $op)); '"$1" t.jsonl >/dev/null ||
    fail "the trace doesn't satisfy: $1"
}

test_each_end_is_a_program_that_makes_only_the_calls_that_it_needs() {
  mixture >s.toml
  expect_status 0 fauxnic sim s.toml --record t.jsonl --result result.json
  expect_lines 'map(select(.op == "open") | .proc // 0) == [range(10)]'
  expect_lines 'of("writes"; "post_send") | length == 100 and map(.more)[:5] == [true, true, true, null, true]'
  expect_lines 'of("writes"; "completion") | map(.wr_id) == [range(3; 100; 4)]'
  expect_lines 'map(select(.op == "reg_mr").page_size)[0] == 2097152'
  expect_lines 'map(.rate_limit // empty) == [8000000] and (of("reads"; "modify_qp") | length == 1)'
  expect_lines 'map(select(.op == "post_recv")) | length == 700 + 2 * 30'
  expect_lines 'all(of("rally"; "post_send")[]; .flags == ["SIGNALED", "INLINE"])'
  local end
  end=$(jq '.flows[0].fct_ns | round' result.json)
  expect_lines "of(\"writes\"; \"completion\")[-1].t == $end"

  expect_status 0 fauxnic replay t.jsonl --result replayed.json
  expect_json replayed.json '[.flows[] | select(.name == "sends").messages] == [700]'
}

# expect_faithful SETTING... records s.toml as it is, and then runs it and its trace with these.
expect_faithful() {
  local options=("${@/#/--set=}")
  expect_status 0 fauxnic sim s.toml --record t.jsonl --result before.json
  expect_status 0 fauxnic sim s.toml "${options[@]}" --result simulated.json
  expect_status 0 fauxnic replay t.jsonl "${options[@]}" --result replayed.json
  jq .sim_time_ns before.json simulated.json replayed.json | jq -cs . | tee times.json
  expect_json times.json '.[1] > 1.02 * .[0] and (.[2] / .[1] - 1 | fabs) < 0.02'
}

test_a_replay_on_slower_links_ends_when_the_scenario_would() {
  mixture >s.toml
  expect_faithful network.link_rate=25Gbps
  local op
  for op in send write; do
    flow rally "op=\"$op\"" 'size="16KiB"' count=50 'pattern="ping-pong"' >s.toml
    expect_faithful network.link_rate=25Gbps
  done
}

test_a_replay_under_a_rate_limit_ends_when_the_scenario_would() {
  flow bulk 'size="16KiB"' count=200 depth=4 >s.toml
  expect_faithful flow.bulk.rate_limit=5Gbps
  # Completions come while the core is still posting, and mustn't seem to be what it waited for.
  flow small 'size="64B"' count=1000 depth=64 >s.toml
  expect_faithful flow.small.rate_limit=5Gbps
  flow sharing 'size="512B"' count=100 depth=8 copies=8 threads=2 >s.toml
  expect_faithful flow.sharing.rate_limit=5Gbps
}

test_a_triggered_flow_waits_for_its_trigger_in_a_replay() {
  local workload
  for workload in 'kind="ring-all-reduce"' $'kind="all-to-all"\nat_once=1'; do
    printf '[network]\nhosts = 4\n[[workload]]\nsize = "1MiB"\n%s\n' "$workload" >s.toml
    expect_faithful network.link_rate=25Gbps
  done
}

test_a_flow_that_fails_or_is_cut_short_leaves_a_sound_trace() {
  flow bulk 'size="16KiB"' count=9 depth=4 >s.toml
  expect_status 1 fauxnic sim s.toml --set network.loss=1 --set ack_timeout=10us --record t.jsonl
  expect_lines 'map(select(.op == "completion").status) | unique == ["RETRY_EXC_ERR", "WR_FLUSH_ERR"] and length <= 4'
  expect_status 0 fauxnic replay t.jsonl

  flow bulk 'op="send"' 'size="64KiB"' depth=4 >s.toml
  expect_status 0 fauxnic sim s.toml --set duration=100us --record t.jsonl --model-events
  expect_lines 'map(.op)[-3:] == ["destroy", "destroy", "end"]'
  expect_status 0 fauxnic replay t.jsonl
}
