# shellcheck shell=bash
# --result and --pcap.

test_the_result_has_each_queue_pairs_figures_and_counters() {
  expect_status 0 fauxnic run --hosts 2 --seed 5 --result r.json -- pair.sh ibv_rc_pingpong -g 0 -n 100
  expect_json r.json '.format == 1 and .seed == 5 and .outcome == "complete" and .sim_time_ns > 0'
  expect_json r.json "\"fauxnic \" + .version == \"$(fauxnic --version)\" and .command[-1] == \"100\""
  expect_json r.json '.digest | test("^[0-9a-f]{16}$")'
  expect_json r.json '.config.network.hosts == 2 and .config.nic.profile == "generic"'
  expect_json r.json '.totals | .data_packets == 800 and .drops + .retransmits + .ecn_marks + .pfc_pauses == 0'
  expect_json r.json '[.flows[] | [.name, .src, .dst]] == [["host1/qp0x111", 1, 0], ["host0/qp0x11", 0, 1]]'
  expect_json r.json 'all(.flows[]; .status == "complete" and .messages == 100 and .bytes == 409600)'
  expect_json r.json 'all(.flows[]; .start_ns > 0 and (.bytes * 8 / .fct_ns - .goodput_gbps | fabs) < 1e-9)'
  expect_json r.json 'all(.flows[]; (.wire_gbps / .goodput_gbps - 1106 / 1024 | fabs) < 1e-9)'
  expect_json r.json 'all(.flows[].latency_ns; 2000 < .p50 and .p50 <= .p99 and .p999 <= .max)'
  expect_json r.json 'all(.flows[].counters; .packets_sent == 500 and .acks_sent == 100 and .requests_executed == 100)'
}

test_the_result_names_a_failure() {
  # The two ends disagree about the MTU, so the first message is an invalid request.
  # shellcheck disable=SC2016
  expect_status 1 fauxnic run --hosts 2 --result r.json -- \
    pair.sh sh -c 'exec ibv_rc_pingpong -g 0 -m $((1024 << FAUXNIC_HOST)) "$@"' -
  expect_json r.json '.flows[1] | .status == "failed" and .error == "REM_INV_REQ_ERR" and .fct_ns == null'
  expect_json r.json '.flows[0] | .status == "idle" and .counters.naks_sent == 1'
}

test_programs_never_see_the_model_run_ahead_of_the_wall_clock() {
  expect_status 0 fauxnic run --hosts 2 --set network.link_delay=500us -- pair.sh ibv_rc_pingpong -g 0 -n 50
  expect_equal "$(awk '/usec\/iter/ { print ($(NF - 1) >= 2000) }' out)" 1
}

test_any_argument_can_stand_in_the_result() {
  expect_status 0 fauxnic run --result r.json -- true '"<b>\n' $'\xff'
  expect_json r.json '.command[-2] == "\"<b>\\n" and .flows == []'
}

test_a_refused_run_leaves_earlier_outputs_alone() {
  echo precious | tee r.json >c.pcap
  expect_status 125 fauxnic run --result r.json --pcap c.pcap --set nic.mtu=1 -- true
  expect_status 125 fauxnic run --result missing/r.json --pcap c.pcap -- true
  expect_equal "$(cat r.json c.pcap | xargs)" 'precious precious'
}

test_an_output_never_replaces_the_log_or_the_configuration() {
  echo 'seed = 2' | tee log >c.toml
  if fauxnic run --result /dev/stdout -- true >>log; then fail "it wasn't refused"; fi
  expect_status 125 fauxnic run --config c.toml --pcap c.toml -- true
  expect_text err '--pcap would overwrite the file of --config'
  expect_equal "$(cat log c.toml | xargs)" 'seed = 2 seed = 2'
}

test_messages_stay_out_of_the_outputs_when_standard_error_is_closed() {
  fauxnic run --require-traffic --result r.json -- sh -c 'test ! -e /proc/self/fd/2' <&- >&- 2>&- ||
    expect_equal $? 123
  expect_json r.json '.outcome == "complete"'
}

test_a_capture_can_be_read_while_the_run_goes_on() {
  expect_status 0 fauxnic run --timeout 20s --pcap c.pcap -- \
    sh -c 'dlopen_verbs; until grep -q "through dlopen" c.pcap; do sleep 0.01; done'
}

test_a_full_disk_is_reported() {
  local option
  for option in --result --pcap; do
    expect_status 125 fauxnic run $option /dev/full -- dlopen_verbs
    expect_text err 'cannot write /dev/full: No space left'
  done
}

test_a_live_regions_frames_are_listed_from_one_page_to_400_megabytes() {
  local source offset length pages
  for source in synthesised pagemap; do
    while read -r offset length pages; do
      expect_status 0 fauxnic run --set "nic.host.frames=$source" --frames f.csv -- register_pages "$offset" "$length"
      expect_equal "$(tail -n +2 f.csv | wc -l) $(tail -n +2 f.csv | cut -d, -f5 | sort -u | grep -vc '^0x0$')" "$pages $pages"
    done <<<$'0 1 1\n0 4096 1\n4095 2 2\n100 1048576 257\n123 400000000 97657'
  done
}

test_a_live_registration_takes_time_for_each_page() {
  expect_status 0 fauxnic run --set nic.host.registration_per_page=100us -- register_pages 0 4096000
  (($(head -1 out) >= 100000)) || fail "1,000 pages took $(head -1 out) us"
}

test_live_programs_use_the_translation_cache_and_any_topology() {
  local page misses
  while read -r page misses; do
    expect_status 0 fauxnic run --hosts 16 --set network.topology=fat-tree --set "nic.host.page_size=$page" --result r.json -- \
      env SERVER_HOST=15 pair.sh ibv_rc_pingpong -g 0 -n 3 -s 262144
    expect_json r.json ".totals.translation_cache_misses == $misses and all(.flows[]; .latency_breakdown_ns.wire > 20000)"
  done <<<$'4KiB 16\n1GiB 2'
}
