# shellcheck shell=bash
# `fauxnic sim` and `fauxnic profile`, as a user runs them.

examples=$(dirname "$(command -v fauxnic)")/../share/doc/fauxnic/examples/scenarios

two_flows() {
  cat >s.toml <<'END'
[network]
link_delay = "1us"
pfc.pause_above = "60KiB"

[[flow]]
name = "=big, one"
src = 1
dst = 0
size = "1MiB"

[[flow]]
name = "small"
src = 2
dst = 0
size = "64KiB"
count = 4
depth = 4
END
}

endless() { printf 'duration = "1000s"\n[[flow]]\nsrc = 0\ndst = 1\nsize = "64KiB"\n' >s.toml; }

digest_of() { fauxnic sim "$@" --result - | jq -r .digest; }

test_the_examples_run() {
  local example
  for example in "$examples"/*.toml; do
    expect_status 0 fauxnic sim "$example"
    expect_text out '^outcome  complete'
    expect_text out '^drops    none'
    expect_empty err
  done
}

# htsim's times are from its commit 841d9e7. It charges 64 bytes a packet, where RoCEv2 costs 82.
test_completion_times_are_within_a_percent_of_htsims() {
  local name htsim_us
  while read -r name htsim_us; do
    expect_status 0 fauxnic sim "$BENCH/scenarios/$name.toml" --result r.json
    expect_json r.json "(.sim_time_ns / 1000 / $htsim_us - 1 | fabs) < 0.01 and .totals.drops == 0"
  done <<<$'single_2M 184.088\nincast64_2M 10918.9\nincast64_32M 174497'
}

test_the_summary_and_the_result_tell_of_each_flow() {
  two_flows
  expect_status 0 fauxnic sim s.toml --seed 3 --set flow.small.count=5 --result r.json
  expect_text out '^small +2 +0 +complete +327.7 kB'
  expect_text out '^latency  mean .*wire [0-9.]+%, queues [0-9.]+%'
  expect_text out "^digest   $(jq -r .digest r.json)"
  expect_json r.json '.format == 1 and .seed == 3 and .outcome == "complete" and .command[1] == "sim"'
  expect_json r.json '.totals | .data_packets == 336 and .drops == 0 and .pfc_pauses > 0 and .context_cache_misses == 4'
  expect_json r.json '[.flows[] | [.name, .src, .dst, .status, .bytes, .messages, .start_ns]] ==
    [["=big, one", 1, 0, "complete", 1048576, 1, 0], ["small", 2, 0, "complete", 327680, 5, 0]]'
  expect_json r.json '.sim_time_ns == .flows[0].fct_ns and .config.flow[1].count == 5 and .config.nic.pcie.lanes == 16'
  expect_json r.json '.flows[0] | (.bytes * 8 / .fct_ns - .goodput_gbps | fabs) < 1e-9 and .wire_gbps > .goodput_gbps'
  expect_json r.json '.flows[0] | (([.latency_breakdown_ns[]] | add) - .latency_ns.max | fabs) < 1e-6'
}

test_a_file_on_standard_output_replaces_the_summary() {
  two_flows
  echo before >out
  fauxnic sim s.toml --result - >>out
  expect_equal "$(head -1 out)" before
  expect_json <(tail -n +2 out) '.flows | length == 2'
  expect_status 2 fauxnic sim s.toml --result - --csv -
}

test_a_result_has_the_figures_that_compare_runs() {
  two_flows
  expect_status 0 fauxnic sim s.toml --result r.json --csv f.csv
  expect_json r.json '.flows | all(.slowdown > 1.1 and (.fct_ns / .ideal_fct_ns - .slowdown | fabs) < 1e-9)'
  expect_json r.json '.fairness > 0.5 and .fairness <= 1 and .totals.pfc_pause_ns > 1000'
  expect_json r.json '.distributions.latency_ns | .count == 5 and .points[-1][1] == 1'
  expect_json r.json '.distributions.latency_ns.points[-1][0] == .flows[0].latency_ns.max'
  expect_json r.json '.timeline | .interval_ns == 10000 and [.flows[].name] == ["=big, one", "small"]'
  # shellcheck disable=SC2016 # The variable is jq's.
  expect_json r.json '(.sim_time_ns / 10000 | ceil) as $length | .timeline |
    [.goodput_gbps, .longest_queue_bytes, .paused_links, .fairness, .flows[].goodput_gbps] |
    all(length == $length and max > 0)'
  expect_text f.csv ',ideal_fct_ns,slowdown,'
  expect_text f.csv "^small,.*,$(printf %.3f "$(jq .flows[1].slowdown r.json)"),"
  expect_status 0 fauxnic sim s.toml --lock-step --series t.csv --result same.json
  expect_equal "$(jq 'del(.command)' same.json)" "$(jq 'del(.command)' r.json)"
}

test_the_csv_has_a_row_for_each_flow_and_names_stay_text() {
  two_flows
  expect_status 0 fauxnic sim s.toml --csv f.csv --result r.json
  expect_equal "$(wc -l <f.csv)" 3
  expect_text f.csv '^name,src,dst,status,error,bytes,messages,start_ns,fct_ns,goodput_gbps,.*,queues_ns,'
  expect_text f.csv "^\"'=big, one\",1,0,complete,,1048576,1,0.000,$(jq .flows[0].fct_ns r.json)"
}

test_the_series_adds_up_to_the_flows_and_changes_nothing() {
  two_flows
  expect_equal "$(digest_of s.toml --series t.csv --set sample_interval=5us)" "$(digest_of s.toml)"
  expect_equal "$(awk -F, '$2 == "goodput_gbps" && $3 == "small" { bits += $4 * 5000 } END { printf "%.0f", bits / 8 }' t.csv)" 262144
  expect_text t.csv '^20000,queue_bytes,switch0>host0,[0-9]{5,6}$'
  expect_text t.csv '^[0-9]+,queue_bytes,switch0>host0,0$'
  expect_text t.csv '^20000,receive_buffer_bytes,host0,[0-9]+$'
}

test_the_last_sample_ends_with_the_last_flow() {
  two_flows
  expect_status 0 fauxnic sim s.toml --set sample_interval=1s --series t.csv --result r.json
  expect_equal "$(awk -F, '$3 == "small" { printf "%.0f\n", $1; exit }' t.csv)" "$(jq '.sim_time_ns + 40 | round' r.json)"
}

test_a_quiet_hour_adds_nothing_to_the_series() {
  two_flows
  expect_status 0 fauxnic sim s.toml --set flow.small.start=1h --series t.csv
  (($(wc -l <t.csv) < 100)) || fail "the series is long"
  expect_text t.csv '^3600000010000,goodput_gbps,small,'
}

test_lock_step_and_waveforms_keep_the_digest() {
  local digest
  digest=$(digest_of "$examples/incast.toml")
  expect_equal "$(digest_of "$examples/incast.toml" --lock-step)" "$digest"
  expect_equal "$(digest_of "$examples/incast.toml" --vcd w.vcd 2>err)" "$digest"
  expect_empty err
  [[ $(digest_of "$examples/incast.toml" --seed 2) != "$digest" ]] || fail "the seed changes nothing"
}

test_waveforms_show_each_change_at_its_time() {
  printf '[[flow]]\nsrc = 0\ndst = 1\nsize = "8KiB"\nstart = "1us"\n' >s.toml
  expect_status 0 fauxnic sim s.toml --set nic.profile=ideal --vcd w.vcd
  expect_text w.vcd 'scope module to_host1'
  # The first packet is 4,194 bytes, at 80 ps each.
  expect_equal "$(awk '$5 == "packets_sent" && !id { id = $4 } /^#/ { time = $1 } time && $2 == id && $1 != "b0" { print time, $1 }' w.vcd | xargs)" \
    '#1000000 b1 #1335520 b10'
  expect_status 2 fauxnic sim s.toml --vcd w.txt
  expect_status 2 fauxnic sim s.toml --vcd w.vcd --set network.hosts=2000
  expect_text err 'limit is 1024 links'
}

test_a_capture_has_every_packet() {
  two_flows
  expect_status 0 fauxnic sim s.toml --pcap p.pcap
  expect_equal "$(tshark -r p.pcap -Y 'infiniband.bth.opcode <= 10 && !_ws.malformed' 2>/dev/null | wc -l)" 320
}

test_frames_are_listed_for_each_page_size() {
  printf '[[flow]]\nsrc = 0\ndst = 1\nsize = "1B"\nworking_set = "400MB"\n' >s.toml
  local page pages
  while read -r page pages; do
    expect_status 0 fauxnic sim s.toml --set "flow.0.page_size=$page" --frames f.csv
    expect_equal "$(awk -F, '$1 == "1" { print $5 }' f.csv | sort -u | wc -l)" "$pages"
  done <<<$'4KiB 97657\n2MiB 191\n1GiB 1'
  expect_status 2 fauxnic sim s.toml --set flow.0.working_set=1TiB --frames f.csv
  expect_text err 'limit is 16777216 pages'
}

test_an_interruption_leaves_a_valid_partial_result() {
  endless
  expect_status 1 timeout --preserve-status --signal INT 1 fauxnic sim s.toml --result r.json --csv f.csv --series t.csv --set sample_interval=1ms
  expect_json r.json '.outcome == "interrupted" and (.flows[0] | .status == "unfinished" and .messages > 0 and .goodput_gbps > 30)'
  expect_text out '^outcome  interrupted'
  expect_text f.csv ',unfinished,'
  expect_text t.csv ',goodput_gbps,flow0,'
}

test_only_a_terminal_gets_a_progress_bar() {
  endless
  script -qec 'timeout --foreground 1.5 fauxnic sim s.toml' /dev/null >terminal </dev/null || true
  expect_text terminal '\[ +\] +[0-9]+%  [0-9.]+ m?s simulated'
  expect_status 124 timeout 0.6 fauxnic sim s.toml
  expect_empty err
}

test_a_bad_outcome_gives_1_and_says_why() {
  two_flows
  expect_status 1 fauxnic sim s.toml --set network.loss=1 --result r.json
  expect_text err '^fauxnic: flow small, from host 2 to 0, failed with RETRY_EXC_ERR'
  expect_json r.json '.outcome == "stuck" and .totals.drops == .totals.drops_by_reason.lost_on_link'
}

test_bad_input_gives_2_before_any_file_is_touched() {
  two_flows
  echo precious >r.json
  expect_status 2 fauxnic sim s.toml --result r.json --set network.link_rate=100GB
  expect_text err 'could mean bytes or bits'
  expect_status 2 fauxnic sim s.toml --result r.json --csv s.toml
  expect_text err 'would overwrite the file of the scenario'
  expect_status 2 fauxnic sim s.toml --result r.json --csv no/f.csv
  expect_status 2 fauxnic sim s.toml --csv --result r.json
  expect_status 2 fauxnic sim missing.toml --result r.json
  expect_status 2 fauxnic sim
  expect_equal "$(cat r.json)" precious
  expect_status 0 fauxnic sim s.toml
}

test_a_file_that_cannot_be_written_does_not_lose_the_others() {
  two_flows
  expect_status 2 fauxnic sim s.toml --result /dev/full --csv f.csv
  expect_text err 'cannot write /dev/full'
  expect_text f.csv '^small,'
}

test_too_little_headroom_draws_a_warning() {
  two_flows
  expect_status 0 fauxnic sim s.toml --set network.pfc.headroom=1kB
  expect_text err '^fauxnic: warning: network.pfc.headroom is 1000B'
  expect_status 0 fauxnic run --set network.pfc.headroom=1kB -- true
  expect_text err '^fauxnic: warning: network.pfc.headroom'
}

test_profiles_can_be_listed_shown_and_edited() {
  expect_status 0 fauxnic profile list
  expect_equal "$(cut -d' ' -f1 out | xargs)" 'generic ideal cx3-40g cx5-100g cx6-200g mlx5 efa ub'
  expect_status 0 fauxnic profile show cx6-200g
  expect_text out '^read_latency = "[0-9]+ns"  # Fitted'
  sed 's/200Gbps/50Gbps/' out >mine.toml
  two_flows
  expect_status 0 fauxnic sim s.toml --set nic.profile=mine.toml --result r.json
  expect_json r.json '.config.network.link_rate == "50Gbps"'
  expect_status 0 fauxnic run --set nic.profile=mine.toml -- ibv_devinfo -v
  expect_text out 'active_speed:.*50.0 Gbps'
  expect_status 2 fauxnic profile show cx7
  expect_text err 'not one of: generic, ideal'
  expect_status 2 fauxnic profile
}
