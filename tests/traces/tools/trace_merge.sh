# shellcheck shell=bash
# `fauxnic trace merge`.

# Records each end by itself, in `server` and `client`, and so by a clock of its own.
record_each_end() {
  cat >end.sh <<'END'
#!/bin/bash
names=(client server)
exec fauxnic record --out "${names[FAUXNIC_HOST]}" -- "$@"
END
  expect_status 0 fauxnic run --hosts 2 --timeout 120s -- pair.sh bash end.sh "$@"
}

# alone TRACE PROCESS [NEW_TIME]
alone() {
  zstd -dcf "$1" | jq -c "select(.t == null or (.proc // 0) == $2) | del(.proc) |
    if .t then .t |= (${3:-.} | floor) else . end"
}

# merges TRACE... leaves what it said in `report`.
merges() {
  expect_status 0 fauxnic trace merge "$@" --out merged
  expect_empty err
  mv out report
  expect_status 0 fauxnic replay merged --result result.json
}

# It is process 1 that serves first.
expect_a_ping_pong_in_order() {
  jq -s 'map(select(.opcode == "RECV" or .op == "post_send") | [.op, .proc // 0])' merged >order.json
  expect_json order.json ". == [range($1) | [\"post_send\", 1], [\"completion\", 0], [\"post_send\", 0], [\"completion\", 1]]"
  expect_json <(jq -s 'map(.t | values)' merged) '. == sort'
}

test_two_recordings_of_a_ping_pong_are_paired_and_replay() {
  record_each_end ibv_rc_pingpong -g 0 -n 50
  merges server client
  expect_text report '^1 pair of queue pairs'
  expect_text report 'QP 0x11 at 127.0.0.1 in client'
  expect_text report 'QP 0x111 at 127.0.0.2 in server'
  expect_a_ping_pong_in_order 50
  # A synthesised peer would be a third flow.
  expect_json result.json '[.flows[].messages] == [50, 50]'
}

test_other_programs_replay_when_merged() {
  record_each_end ibv_ud_pingpong -g 0 -n 20
  merges server client
  expect_a_ping_pong_in_order 20
  record_each_end ibv_srq_pingpong -g 0 -n 20 -q 4
  merges client server
  expect_text report '^4 pairs'
  record_each_end ib_read_bw -F -n 20 -q 2
  merges server client
  expect_json result.json '[.flows[].messages] | sort == [0, 0, 20, 20]'
}

test_a_skewed_clock_is_found_within_the_bound_that_is_given() {
  local sample=$SAMPLES/ping_pong.jsonl skewed
  for skewed in 0 1; do
    alone "$sample" 0 ". + (1 - $skewed) * 3600e9" >p0
    alone "$sample" 1 ". + $skewed * 3600e9" >p1
    merges p0 p1
    expect_a_ping_pong_in_order 20
    expect_status 0 fauxnic trace diff "$sample" merged
    expect_text report '^p1: proc 1, clock offset -?[0-9]+ ns, good to [0-9.]+ us either way$'
    sed -nE 's/^p1: .*offset (.*) ns, good to (.*) us.*/[\1, \2]/p' report >clock.json
    expect_json clock.json "(.[0] + ($skewed * 2 - 1) * 3600e9 | fabs) <= .[1] * 1000 and .[1] < 100"
  done
}

test_a_drifting_clock_still_puts_causes_first() {
  alone "$SAMPLES/ping_pong.jsonl" 0 >p0
  alone "$SAMPLES/ping_pong.jsonl" 1 '. * 3' >p1
  merges p0 p1
  expect_text report 'drifting by'
  expect_a_ping_pong_in_order 20
}

test_four_steady_clocks_are_aligned_without_a_correction() {
  local sample=$SAMPLES/mpi_all_reduce.jsonl.zst rank
  for rank in 0 1 2 3; do alone "$sample" $rank ". + [7e9, 0, 3e6, 1e12][$rank]" >p$rank; done
  merges p0 p1 p2 p3
  expect_text report '^8 pairs'
  expect_equal "$(grep -c 'good to .* either way$' report)" 3
  expect_equal "$(grep -c 'moved on' report)" 0
  expect_status 0 fauxnic trace diff "$sample" merged
}

test_an_xrc_queue_pair_may_outlive_the_context_that_made_it() {
  cat >receiver <<'END'
{"fauxnic_trace":1}
{"op":"open","id":1,"gids":["10.0.0.1"]}
{"op":"open_xrcd","id":2,"context":1,"inode":9}
{"op":"create_qp","id":3,"type":"XRC_RECV","xrcd":2,"qpn":17}
{"op":"open","id":4,"gids":["10.0.0.1"]}
{"op":"open_xrcd","id":5,"context":4,"inode":9}
{"op":"open_qp","id":6,"xrcd":5,"qpn":17}
{"op":"destroy","id":1}
{"op":"modify_qp","qp":6,"state":"RTR","dgid":"10.0.0.2","dest_qpn":18}
END
  cat >sender <<'END'
{"fauxnic_trace":1}
{"op":"open","id":1,"gids":["10.0.0.2"]}
{"op":"alloc_pd","id":2,"context":1}
{"op":"create_cq","id":3,"context":1}
{"op":"create_qp","id":4,"type":"XRC_SEND","pd":2,"send_cq":3,"qpn":18}
END
  expect_status 0 fauxnic trace merge receiver sender --out merged
  expect_text out 'QP 0x11 at 10.0.0.1 in receiver with QP 0x12 at 10.0.0.2 in sender'
}

# warns PATTERN SED_SCRIPT merges the sample's two ends, after editing the second.
warns() {
  alone "$SAMPLES/ping_pong.jsonl" 0 >p0
  alone "$SAMPLES/ping_pong.jsonl" 1 | sed -E "$2" >p1
  expect_status 0 fauxnic trace merge p0 p1 --out merged
  expect_text err "warning: $1"
}

test_traces_that_do_not_belong_together_get_a_warning() {
  warns 'p0:[0-9]+: QP 0x11 at 127.0.0.1 in p1 never starts at this rq_psn' 's/"sq_psn":[0-9]+/"sq_psn":1/'
  warns 'no queue pair has its peer in another trace' 's/127\.0\.0\./10.0.0./g'
  expect_text out '^2 peers in none of the traces'
  warns "the senders' traces lack [0-9]+ received messages" '60,101d'
  warns 'p1 has other settings' '1s/"network.hosts":"2"/"seed":"5"/'
  expect_json <(head -1 merged) '.config == {"network.hosts": "2"}'
}

test_the_output_may_be_compressed_or_a_pipe() {
  alone "$SAMPLES/ping_pong.jsonl" 0 >p0
  alone "$SAMPLES/ping_pong.jsonl" 1 >p1
  expect_status 0 fauxnic trace merge p0 p1 --out merged.zst
  expect_status 0 fauxnic trace merge p0 - --out - <p1
  expect_equal "$(zstd -dc merged.zst | tail -n +2)" "$(tail -n +2 out)"
}

refused() {
  expect_status 2 fauxnic trace merge "${@:2}"
  expect_text err "$1"
  expect_equal "$(<old)" precious
}

test_bad_input_loses_no_file() {
  alone "$SAMPLES/ping_pong.jsonl" 0 >p0
  alone "$SAMPLES/ping_pong.jsonl" 1 | tee p1 >copy
  sed '90s/"op"/"po"/' p1 >corrupt
  echo precious >old
  refused 'at least two' p0 --out old
  refused 'cannot read missing' p0 missing --out old
  refused 'corrupt:90: ' p0 corrupt --out old
  refused 'copy:[0-9]+: QP 0x11 at 127.0.0.1 is also made in p1' p0 p1 copy --out old
  refused 'would overwrite the file of the input p1' p0 p1 --out ./p1
  cmp p1 copy
  refused 'cannot write /dev/full' p0 p1 --out /dev/full
}
