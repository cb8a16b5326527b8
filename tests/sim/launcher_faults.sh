# shellcheck shell=bash disable=SC2016
# Runs that end badly, and commands that the shim can't reach.

# A run that is started with MARK set hands it to all its processes, which can so be found.
processes_left() {
  local file
  for file in /proc/[0-9]*/environ; do
    if grep -qzx "MARK=$TMPDIR" "$file" 2>/dev/null; then echo "$file"; fi
  done
}

no_process_is_left() { [[ -z $(processes_left) ]]; }

expect_nothing_left() {
  eventually no_process_is_left
  expect_equal "$(ls -A "$TMPDIR")" ''
  if grep -F "$(cat address)" /proc/net/unix; then fail "the socket is still there"; fi
}

# A program that uses the device, and an orphan that ignores SIGTERM.
readonly busy='echo $FAUXNIC_SOCKET >address; (trap "" TERM; setsid sleep 100 &); fabric_loser >loser; sleep 100'

start_busy_run() {
  MARK=$TMPDIR fauxnic run --result result.json -- sh -c "$busy" 2>err &
  launcher=$!
  eventually grep -qs ready loser
  keeper=$(pgrep -P $launcher)
  fabric=$(pgrep -P "$keeper" fauxnic-fabric)
}

# ends_cleanly STATUS
ends_cleanly() {
  local status=0
  wait "$launcher" || status=$?
  expect_equal $status "$1"
  expect_nothing_left
  expect_text loser 'saw the fatal event and errors'
  expect_json result.json '.outcome == "interrupted"'
}

test_a_timeout_ends_every_descendant_and_gives_124() {
  MARK=$TMPDIR expect_status 124 fauxnic run --timeout 1s --result result.json -- sh -c "$busy"
  expect_text err 'timed out after 1s'
  expect_nothing_left
  expect_json result.json '.outcome == "interrupted"'
}

test_killing_the_launcher_leaves_nothing_behind() {
  start_busy_run
  kill -KILL "$launcher"
  ends_cleanly 137
}

test_killing_the_keeper_leaves_nothing_behind() {
  start_busy_run
  kill -KILL "$keeper"
  ends_cleanly 125
}

test_killing_the_fabric_gives_programs_a_fatal_event_and_the_caller_125() {
  start_busy_run
  kill -KILL "$fabric"
  ends_cleanly 125
  expect_text err 'the fabric died \(Killed\)'
}

test_killing_the_command_leaves_nothing_behind() {
  start_busy_run
  pkill -KILL -P "$keeper" -x sh
  ends_cleanly 137
}

test_a_timeout_holds_even_if_the_fabric_is_stuck() {
  mkfifo never_read
  exec 3<>never_read
  # On a busy machine, a second of traffic might not fill it.
  dd if=/dev/zero of=never_read oflag=nonblock bs=4096 2>/dev/null || true
  expect_status 124 fauxnic run --timeout 1s --pcap never_read -- byte_checker 0
  expect_text err 'a full pipe'
}

test_killing_all_three_at_once_still_tells_the_programs_and_leaves_no_file() {
  echo '{"outcome": "complete"}' >result.json
  MARK=$TMPDIR fauxnic run --result result.json -- \
    sh -c 'echo $FAUXNIC_SOCKET >address; exec fabric_loser >loser' &
  eventually grep -qs ready loser
  keeper=$(pgrep -P $!)
  kill -KILL $! "$keeper" "$(pgrep -P "$keeper" fauxnic-fabric)"
  expect_nothing_left
  expect_text loser 'saw the fatal event and errors'
  if grep complete result.json; then fail "an earlier run's result is still there"; fi
}

test_a_dead_fabric_is_a_failure_even_if_the_command_succeeds() {
  expect_status 125 fauxnic run -- fabric_loser kill
  expect_text out 'saw the fatal event and errors'
}

test_the_fabric_ends_with_the_command_and_notes_who_still_used_it() {
  expect_status 0 fauxnic run -- sh -c 'fabric_loser >loser & until grep -qs ready loser; do sleep 0.01; done'
  expect_text err '1 process still had the device open \(pid [0-9]+\)'
  eventually grep -q 'saw the fatal event' loser
}

test_a_static_command_is_told_why_it_sees_no_device() {
  expect_status 0 fauxnic run -- static_program
  expect_text err 'static_program will see no RDMA device: it is statically linked'
  printf '#! %s\n' "$(command -v static_program)" >script
  chmod +x script
  expect_status 0 fauxnic run -- ./script
  expect_text err 'statically linked'
}

test_a_setuid_command_is_told_why_it_sees_no_device() {
  [[ -u /usr/bin/su ]] || fail "this test needs su to be setuid"
  expect_status 0 fauxnic run -- su --version
  expect_text err 'su will see no RDMA device: it is setuid'
}

test_a_child_with_a_cleared_environment_needs_two_variables_back() {
  expect_status 0 fauxnic run -- env -i sh -c 'test ! -e /sys/class/infiniband/faux0'
  expect_status 0 fauxnic run -- \
    sh -c 'env -i LD_PRELOAD="$LD_PRELOAD" FAUXNIC_SOCKET="$FAUXNIC_SOCKET" ibv_devices'
  expect_text out faux0
}
