# shellcheck shell=bash disable=SC2016
# `fauxnic serve`, and the runs that attach to it.

# As in a container: it has its own processes and network, and sees the socket's folder as /mnt.
exec_contained() {
  exec unshare --map-root-user --pid --kill-child --mount-proc --net \
    sh -c 'mount --bind shared /mnt && mount -t tmpfs none shared && exec "$@"' - "$@"
}

# The words that start the fabric and the runs, and the socket as they see it.
starter=(exec)
socket=shared/lab.sock

serve() {
  mkdir -p shared
  rm -f served
  trap 'jobs -p | xargs -r kill -KILL 2>/dev/null || true' EXIT
  ("${starter[@]}" fauxnic serve --hosts 2 --socket "$socket" --result result.json "$@") 2>served &
  serving=$!
  eventually grep -qs 'serving 2 hosts' served
}

# stop_serving STATUS [SIGNAL]
stop_serving() {
  kill -s "${2:-TERM}" "$serving"
  expect_status "$1" wait "$serving"
}

attached() { ("${starter[@]}" fauxnic run --attach "$socket" --timeout 60s -- "$@"); }

# rping sends, reads and writes, and compares what comes back.
two_runs_talk() {
  FAUXNIC_HOST=1 attached rping -s -V -C 20 -S 9000 -a 127.0.0.2 >&2 &
  expect_status 0 attached sh -c \
    'fauxnic wait --listening 127.0.0.2:7174 && rping -c -V -v -C 20 -S 9000 -a 127.0.0.2'
  wait $!
  expect_text out 'rdma-ping-19: '
}

expect_bytes_both_ways() {
  expect_json result.json '.outcome == "complete" and
    ([.flows[] | select(.messages >= 40) | [.src, .dst]] | unique == [[0, 1], [1, 0]])'
}

expect_slow_path_said_once() { expect_equal "$(grep -c 'DMA takes a slower path' "$1")" 1; }

test_two_runs_talk_through_one_fabric_which_then_writes_its_outputs() {
  serve --quiet --require-traffic --pcap capture.pcap
  two_runs_talk
  two_runs_talk
  stop_serving 0
  expect_bytes_both_ways
  (($(stat -c %s capture.pcap) > 2 * 20 * 2 * 9000)) || fail "the capture is short"
  expect_equal "$(ls -A shared)" ''
  expect_equal "$(wc -l <served)" 1
}

test_two_runs_talk_with_process_vm_forbidden() {
  local how
  for how in eperm death; do
    starter=(exec_forbidding "$how")
    serve
    two_runs_talk
    stop_serving 0
    expect_bytes_both_ways
    expect_slow_path_said_once served
  done
}

test_three_containers_need_share_only_the_sockets_folder() {
  needs_namespaces
  starter=(exec_contained)
  socket=/mnt/lab.sock
  serve
  two_runs_talk
  expect_status 0 attached byte_checker 1
  kill -TERM "$(pgrep -P "$serving")" # It is its container's process 1.
  expect_status 0 wait "$serving"
  expect_bytes_both_ways
  expect_slow_path_said_once served
}

test_a_container_joins_a_fabric_outside_at_full_speed() {
  needs_namespaces
  serve
  (exec_contained fauxnic run --attach /mnt/lab.sock -- byte_checker 1)
  stop_serving 0
  expect_equal "$(wc -l <served)" 1
}

test_the_socket_has_a_default_and_may_have_a_long_path() {
  local deep
  deep=$(printf 'folder/%.0s' {1..20})
  mkdir -p "$deep"
  cd "$deep" || exit
  # The run waits for the fabric.
  fauxnic run --attach fauxnic.sock -- sh -c 'cd / && ibv_devices' >devices &
  local run=$!
  fauxnic serve &
  serving=$!
  trap 'kill "$serving" 2>/dev/null || true' EXIT
  wait $run
  expect_text devices faux0
  stop_serving 0 INT
}

test_an_attached_run_passes_on_status_and_times_out_and_leaves_the_fabric_running() {
  serve --require-traffic
  expect_status 7 attached sh -c 'exit 7'
  expect_status 137 attached sh -c 'kill -KILL $$'
  expect_status 124 fauxnic run --attach $socket --timeout 200ms -- sleep 60
  expect_status 0 attached ibv_devices
  expect_empty err
  stop_serving 1 HUP
  expect_text served 'no RDMA message was delivered'
}

test_the_fabrics_end_fails_the_runs_that_are_attached() {
  serve
  attached sh -c 'fabric_loser >loser; true' 2>run.err &
  eventually grep -qs ready loser
  stop_serving 0
  expect_status 125 wait $!
  expect_text run.err 'the fabric at .*/shared/lab.sock has ended'
  expect_text loser 'saw the fatal event and errors'
  expect_text served '1 process still had the device open'
}

test_a_signal_to_both_of_its_processes_still_gives_outputs() {
  serve
  expect_status 0 attached true
  kill -TERM "$(pgrep -P "$serving")"
  stop_serving 0
  expect_json result.json '.outcome == "complete"'
}

test_a_killed_fabric_is_a_failure() {
  serve
  kill -KILL "$(pgrep -P "$serving")"
  expect_status 1 wait "$serving"
  expect_text served 'the fabric died \(Killed\)'
  expect_equal "$(ls -A shared)" ''
}

test_a_stale_socket_is_explained_and_replaced() {
  serve
  stop_serving 137 KILL
  eventually grep -q interrupted result.json
  expect_status 125 attached touch ran
  expect_text err 'its fabric has ended; start one'
  serve
  expect_status 0 attached ibv_devices
  stop_serving 0
}

test_a_live_socket_and_other_files_are_left_alone() {
  serve
  echo precious | tee plain >kept.json
  expect_status 2 fauxnic serve --socket $socket --result kept.json
  expect_text err 'it is in use'
  expect_status 2 fauxnic serve --socket plain
  expect_text err 'it exists, and is no socket'
  expect_status 125 fauxnic run --attach plain -- true
  expect_text err 'that is no socket'
  expect_equal "$(cat plain kept.json)" $'precious\nprecious'
  expect_status 2 fauxnic serve --socket missing/lab.sock
  expect_text err 'cannot listen on missing/lab.sock: No such file'
  expect_status 2 fauxnic serve --socket shared/other.sock --result missing/r.json
  expect_equal "$(ls -A shared)" lab.sock
  expect_status 0 attached ibv_devices
  stop_serving 0
}

test_attaching_refuses_the_options_of_a_fabric() {
  local option
  serve
  for option in --hosts=2 --config=f --set=seed=1 --plugin=f --seed=1 --result=f --pcap=f --frames=f \
    --require-traffic --backend=hardware --backend=auto; do
    expect_status 125 fauxnic run --attach $socket "$option" -- touch f
    expect_text err "^fauxnic: ${option%%=*} .*can't apply with --attach"
  done
  FAUXNIC_HOST=2 expect_status 125 attached touch f
  expect_text err 'hosts are numbered from 0 to 1'
  [[ ! -e f ]] || fail "something ran"
  stop_serving 0
}

test_a_private_fabric_moves_every_byte_with_process_vm_forbidden() {
  (exec_forbidding eperm fauxnic run --hosts 2 -- byte_checker 1) 2>err
  expect_slow_path_said_once err
}

# A program that can't be read is not dumpable.
test_a_program_that_is_not_dumpable_takes_the_slower_path() {
  install -m 111 "$(command -v byte_checker)" secret
  expect_status 0 fauxnic run --hosts 2 -- ./secret 1
  expect_slow_path_said_once err
}
