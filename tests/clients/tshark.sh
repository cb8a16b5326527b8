# shellcheck shell=bash
# Wireshark's reading of --pcap.

# RoCEv2 has no UDP checksum, even over IPv6.
shark_options=(-o ip.check_checksum:TRUE -o udp.ignore_ipv6_zero_checksum:TRUE)

shark() { tshark -r capture.pcap "${shark_options[@]}" "$@" 2>shark.err; }

# check_capture OPCODE...: nothing is malformed, nothing is missing, and these opcodes are there.
check_capture() {
  expect_equal "$(shark -Y '_ws.malformed || _ws.expert.severity >= error || !infiniband')" ''
  shark -T fields -e infiniband.bth.opcode >opcodes
  expect_equal "$(wc -l <opcodes)" "$(jq '[.flows[].counters.packets_sent] | add' result.json)"
  expect_equal "$(sort -nu opcodes | xargs)" "$*"
}

# These guess whether a payload is theirs, and then find random bytes malformed.
ignore_payloads() {
  shark_options+=(--disable-protocol rpcordma --disable-protocol infiniband.eoib)
  shark_options+=(--disable-heuristic eth_over_ib)
}

capture() { expect_status 0 fauxnic run --hosts 2 --pcap capture.pcap --result result.json -- "$@"; }

test_every_operation_decodes_over_ipv4_and_ipv6() {
  local opcodes=(0 1 2 4 6 7 9 11 12 13 14 15 16 17 18 19 20 32 33 34 36 38 39 41 43 100)
  ignore_payloads
  capture byte_checker 1 0
  check_capture "${opcodes[@]}"
  expect_equal "$(shark -c 1 -T fields -e ip.src -e ip.dst -e udp.dstport | xargs)" '127.0.0.1 127.0.0.2 4791'
  capture byte_checker 1 2
  check_capture "${opcodes[@]}"
  expect_equal "$(shark -c 1 -T fields -e ipv6.dst)" fd66:6175:7800::2
}

test_a_pingpong_decodes_with_consecutive_psns() {
  capture pair.sh ibv_rc_pingpong -g 0 -n 20 -s 3000
  check_capture 0 1 2 17
  shark -Y 'ip.src == 127.0.0.1 && infiniband.bth.opcode < 17' -T fields -e infiniband.bth.psn >psns
  expect_equal "$(awk 'NR > 1 && $1 == (last + 1) % 16777216 { n++ } { last = $1 } END { print n }' psns)" 59
}

# Wireshark names XRC's opcodes, but doesn't read the headers after them.
test_an_xrc_pingpong_has_xrcs_opcodes() {
  capture pair.sh ibv_xsrq_pingpong -g 0 -n 20 -s 3000 -m 1024
  check_capture 160 161 162 177
}

test_perftests_one_sided_operations_decode() {
  ignore_payloads
  capture pair.sh ib_write_bw -F -n 20
  check_capture 6 7 8 17
  capture pair.sh ib_read_lat -F -n 20
  check_capture 12 16
  capture pair.sh ib_atomic_lat -F -n 20
  check_capture 18 20
}

test_notices_and_telemetry_decode() {
  printf '%s\n' 'network.hosts = 3' 'network.ecn.min = "10kB"' 'network.ecn.max = "20kB"' \
    '[[workload]]' 'kind = "incast"' 'size = "256KiB"' >incast.toml
  ignore_payloads
  for control in hpcc dcqcn; do
    expect_status 0 fauxnic sim incast.toml --set "pacing.congestion_control=$control" \
      --pcap capture.pcap --result result.json
    expect_equal "$(shark -Y '_ws.malformed || _ws.expert.severity >= error || !infiniband')" ''
  done
  expect_json result.json '.totals.cnps > 0'
  expect_equal "$(shark -Y 'infiniband.bth.opcode == 129' | wc -l)" "$(jq .totals.cnps result.json)"
  expect_equal "$(shark -Y 'ip.dsfield.ecn == 2' | wc -l)" 128
}
