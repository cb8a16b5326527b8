# shellcheck shell=bash
# `fauxnic trace import`.

# imports CAPTURE [OPTION...] leaves a trace that replays in `t`, and what was said in `report`.
imports() {
  expect_status 0 fauxnic trace import "$@" --out t
  cat out err >report
  expect_status 0 fauxnic replay t
}

# holds CAPTURE REQUESTS gives each request's opcode and length, and then each failure.
holds() {
  imports "$1"
  expect_equal "$(jq -r '(select(.op == "post_send") | .opcode, .sges[0][1]), .status | values' t | xargs)" "$2"
}

test_captures_of_soft_roce() {
  local name
  for name in rc_send rc_send_ipv6 ud_send; do
    holds "$CAPTURES/$name.pcap" 'SEND 16 SEND_WITH_IMM 13'
    expect_text t "\"RECV\".*\"imm\":$((0x11223344))"
  done
  expect_text t "\"remote_qkey\":$((0x11111111))"
  holds "$CAPTURES/rc_write.pcap" 'RDMA_WRITE 701'
  expect_text t '"mtu":256'
  holds "$CAPTURES/rc_read.pcap" 'RDMA_READ 32 RDMA_READ 701'
  holds "$CAPTURES/rc_atomic.pcap" 'ATOMIC_FETCH_AND_ADD 8 ATOMIC_CMP_AND_SWP 8'
  expect_text t '"compare_add":8,"swap":"0x102030405060708"'
  holds "$CAPTURES/rc_nak_access.pcap" 'RDMA_WRITE 16 REM_ACCESS_ERR'
  holds "$CAPTURES/rping_cm.pcap" 'SEND 16 RDMA_READ 32 SEND 16 SEND 16 RDMA_WRITE 32 SEND 16'
  expect_text report '2 hosts, 2 queue pairs'
}

test_an_rnr_nak_happens_again() {
  holds "$CAPTURES/rc_rnr_nak.pcap" 'SEND 16'
  expect_status 0 fauxnic replay t --pcap again.pcap
  holds again.pcap 'SEND 16'
  expect_text report '^4 RoCEv2 packets, 1 of them retransmitted'
  expect_status 0 fauxnic replay "$SAMPLES/rnr_failure.jsonl" --pcap failure.pcap
  imports failure.pcap
  expect_equal "$(jq -r '.status | values' t | xargs)" 'RNR_RETRY_EXC_ERR WR_FLUSH_ERR'
}

# Each queue pair's requests and each one's arrivals, in no order.
traffic_of() {
  jq -sc 'map(select(.op == "post_send" or .opcode == "RECV")) | group_by([.qp, .op]) |
    map(map([.opcode, .byte_len // ([.sges[][1]] | add)])) | sort' "$1"
}

expect_the_traffic_of() { expect_equal "$(traffic_of t)" "$(traffic_of "$1")"; }

test_captures_of_real_programs() {
  local program
  for program in rc_pingpong uc_pingpong ud_pingpong 'srq_pingpong -q 3'; do
    # shellcheck disable=SC2086
    expect_status 0 fauxnic run --hosts 2 --timeout 120s --record real --pcap wire.pcap -- \
      pair.sh ibv_$program -g 0 -n 20
    imports wire.pcap
    # A program may leave its last arrivals unpolled.
    expect_equal "$(traffic_of t | jq -c 'map(select(.[0][0] == "SEND"))')" \
      "$(traffic_of real | jq -c 'map(select(.[0][0] == "SEND"))')"
  done
}

# Leaves wire.pcap, and in `real` the trace of the same run.
capture_a_mix() {
  cat >mix.toml <<'END'
ack_timeout = "100us"
flow = [
  { src = 0, dst = 1, size = "20KiB", count = 40, depth = 8, batch = 2 },
  { src = 0, dst = 1, size = "100B", count = 40, depth = 8 },
  { src = 0, dst = 1, op = "read", size = "30KiB", count = 20, depth = 4 },
  { src = 1, dst = 0, op = "send", size = "9000B", count = 40, depth = 16 },
  { src = 2, dst = 0, op = "send", pattern = "ping-pong", size = "16KiB", count = 20 },
  { src = 2, dst = 1, op = "fetch-add", count = 20, depth = 4 },
]
END
  expect_status 0 fauxnic sim mix.toml --record real --pcap wire.pcap "$@"
}

test_a_lossy_capture_has_each_request_once() {
  local recovery
  for recovery in go-back-n selective-repeat; do
    capture_a_mix --set network.loss=0.03 --set nic.recovery=$recovery
    imports wire.pcap
    expect_text report ', [1-9][0-9]+ of them retransmitted'
    expect_text report '^3 hosts, 12 queue pairs, 200 requests, 0 errors$'
    expect_the_traffic_of real
  done
}

test_pcapng_raw_ip_a_snap_length_and_a_pipe_change_nothing() {
  capture_a_mix
  local options
  for options in '-F pcapng' '-s 128' '-L -C 14 -T rawip'; do
    # shellcheck disable=SC2086
    editcap $options wire.pcap - | imports -
    expect_equal "$(grep -c warning report)" 0
    expect_the_traffic_of real
  done
}

# reframed LINK_TYPE HEADER puts the hexadecimal header in place of each frame's Ethernet header.
reframed() {
  python3 - "$CAPTURES/rc_write.pcap" "$@" <<'END'
import struct, sys
old, header = open(sys.argv[1], "rb"), bytes.fromhex(sys.argv[3])
sys.stdout.buffer.write(old.read(24)[:20] + struct.pack("<I", int(sys.argv[2])))
while record := old.read(16):
    frame = header + old.read(struct.unpack("<4I", record)[2])[14:]
    sys.stdout.buffer.write(record[:8] + struct.pack("<2I", len(frame), len(frame)) + frame)
END
}

test_vlan_tags_and_cooked_frames() {
  local mac=020000000001 framing
  for framing in "1 $mac${mac}88a80005810060070800" "113 000000010006${mac}00000800" \
    "276 080000000000000200010006${mac}0000"; do
    reframed "${framing% *}" "${framing#* }" >reframed.pcap
    holds reframed.pcap 'RDMA_WRITE 701'
  done
}

test_a_partial_capture_replays_with_a_warning() {
  capture_a_mix
  editcap -r wire.pcap middle.pcap 100-400
  imports middle.pcap
  expect_text report 'warning: middle.pcap: it has no answer to [0-9]+ requests'
  # shellcheck disable=SC2046
  editcap wire.pcap gaps.pcap $(seq 3 17 800)
  imports gaps.pcap
  expect_text report 'it lacks [0-9]+ packets'
  editcap -s 60 wire.pcap snapped.pcap
  imports snapped.pcap
  expect_text report 'the snap length cut its headers'
  head -c 200001 wire.pcap >cut.pcap
  imports cut.pcap
  expect_text report 'cut short within frame'
}

test_a_key_that_is_used_again_far_away() {
  cat >real <<'END'
{"fauxnic_trace":1}
{"op":"open","id":1,"gids":["10.0.0.1"]}
{"op":"alloc_pd","id":2,"context":1}
{"op":"create_cq","id":3,"context":1}
{"op":"reg_mr","id":4,"pd":2,"length":64,"lkey":7}
{"op":"create_qp","id":5,"pd":2,"send_cq":3,"recv_cq":3,"qpn":17,"sq_sig_all":true}
{"op":"modify_qp","qp":5,"state":"RTS","dgid":"10.0.0.2","dest_qpn":18}
{"op":"post_send","qp":5,"opcode":"RDMA_WRITE","sges":[[0,8,7]],"rkey":9}
{"op":"post_send","qp":5,"opcode":"RDMA_WRITE","sges":[[0,8,7]],"rkey":9}
{"op":"completion","qp":5}
{"op":"completion","qp":5}
END
  expect_status 0 fauxnic replay real --pcap wire.pcap
  move_the_first_write_to '\x00\x00\x3a\x00' 0x3a00
  # This is near the second write's address only if addresses wrap around.
  move_the_first_write_to '\xff\xff\xff\xf0' 0xfffffff0
}

# move_the_first_write_to HIGH_BYTES THEIR_DIGITS
move_the_first_write_to() {
  # Its address follows the file's and the frame's headers, Ethernet, IP, UDP and BTH.
  printf %b "$1" | dd of=wire.pcap bs=1 seek=$((24 + 16 + 14 + 20 + 8 + 12)) conv=notrunc status=none
  imports wire.pcap
  expect_text report 'frame 1: bad ICRC; 1 packet left out \(--ignore-icrc'
  imports wire.pcap --ignore-icrc
  expect_json <(jq -s 'map(select(.op == "post_send"))' t) \
    "(.[0].remote_addr | tostring | startswith(\"$2\")) and .[0].rkey != .[1].rkey"
}

refused() {
  expect_status 2 fauxnic trace import "$2" --out "${3:-old}"
  expect_text err "$1"
  expect_equal "$(<old)" precious
}

test_bad_input_loses_no_file() {
  cp "$CAPTURES/rc_send.pcap" good.pcap
  echo precious >old
  refused 'cannot read missing' missing
  refused 'not a pcap or pcapng file' "$SAMPLES/ping_pong.jsonl"
  zstd -q good.pcap
  refused 'must be decompressed first' good.pcap.zst
  editcap -T ieee-802-11 good.pcap radio.pcap
  refused 'its link type is 802.11' radio.pcap
  editcap -r good.pcap acks.pcap 2 4
  refused 'no RDMA request among its 2 RoCEv2 packets' acks.pcap
  { head -c 32 good.pcap && printf '\xff\xff\xff\x7f' && tail -c +37 good.pcap; } >corrupt.pcap
  refused 'corrupt.pcap: frame 1: ' corrupt.pcap
  refused 'would overwrite the file of the input' good.pcap good.pcap
  cmp good.pcap "$CAPTURES/rc_send.pcap"
  refused 'cannot write /dev/full' good.pcap /dev/full
}
