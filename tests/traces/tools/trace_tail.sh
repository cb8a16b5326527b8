# shellcheck shell=bash
# The tail that --keep holds, wherever it is cut. recording.sh has the one that ends at an error.

# A program's last lines are its teardown, so each tail is taken of a replay that stops amid the
# traffic. usage: tails_replay TRACE
tails_replay() {
  local posts cut
  zstd -dcf "$1" >whole
  mapfile -t posts < <(grep -n post_send whole | cut -d: -f1)
  for cut in 3:200B 5:3kB 7:900B 9:6kB; do
    head -n "${posts[${#posts[@]} * ${cut%:*} / 10]}" whole >start
    expect_status 0 fauxnic replay start --record kept --keep "${cut#*:}"
    expect_status 0 fauxnic replay kept --result result.json
    expect_empty err
  done
  expect_json result.json '[.flows[].messages] | add > 0'
  (($(grep -c modify_qp kept) < $(grep -c modify_qp start))) || fail "the tail of $1 has no snapshot"
}

test_the_tails_of_real_programs_replay() {
  local program
  for program in 'ibv_rc_pingpong -g 0 -e' 'ibv_ud_pingpong -g 0' 'ibv_srq_pingpong -g 0' \
    'ib_send_bw -F -s 100 -q 2 -t 8 -Q 4'; do
    # shellcheck disable=SC2086
    expect_status 0 fauxnic run --hosts 2 --timeout 120s --record t -- pair.sh $program -n 100
    tails_replay t
  done
}

test_the_tails_of_the_samples_replay() {
  tails_replay "$SAMPLES/soft_roce_rping.jsonl"
  tails_replay "$SAMPLES/mpi_all_reduce.jsonl.zst"
}

# simulate COUNT OPTION...
simulate() {
  echo "flow = [{ src = 0, dst = 1, op = \"send\", size = \"64B\", count = $1, depth = 4 }]" >s.toml
  expect_status 0 env time -f %M -o "kb.$1" fauxnic sim s.toml "${@:2}"
}

test_a_tail_is_the_end_of_the_trace_behind_a_snapshot() {
  simulate 2000 --record whole
  simulate 2000 --record kept --keep 10kB
  expect_equal "$(tail -c 9800 kept)" "$(tail -c 9800 whole)"
  expect_equal "$(grep -c create_qp kept)" 2
  (($(grep -c post_send kept) < 60)) || fail "it kept too many"
  simulate 2000 --record all --keep 1GB
  expect_equal "$(tail -n +2 all)" "$(tail -n +2 whole)"
}

test_model_events_stay_with_their_requests() {
  simulate 500 --record whole --model-events
  simulate 500 --record kept --model-events --keep 20kB
  local trace
  for trace in whole kept; do
    expect_status 0 fauxnic trace export $trace --out $trace.csv
    tail -5 $trace.csv | cut -d, -f2- >$trace.last
  done
  diff whole.last kept.last
}

test_memory_does_not_grow_with_the_run() {
  simulate 20000 --record kept --keep 10kB
  simulate 200000 --record kept --keep 10kB
  (($(<kb.200000) < $(<kb.20000) + 4000)) || fail "it grew from $(<kb.20000) to $(<kb.200000) kB"
}
