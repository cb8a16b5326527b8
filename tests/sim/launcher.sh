# shellcheck shell=bash disable=SC2016
# The command line of `fauxnic run`, and what it passes between its caller and its command.

test_help_and_version() {
  expect_status 0 fauxnic --help
  expect_text out 'run +Give a command'
  expect_status 0 fauxnic run --help
  expect_text out 'Usage: fauxnic run \[OPTIONS\] -- COMMAND'
  expect_status 0 fauxnic --version
  expect_text out '^fauxnic [0-9]+\.[0-9]+\.[0-9]+$'
  expect_status 2 fauxnic
  expect_status 2 fauxnic walk
}

test_passes_on_input_output_arguments_and_status() {
  expect_status 7 fauxnic run -- sh -c 'cat; printf "[%s]" "$@"; exit 7' - 'a b' '' -- --help '$x' <<<in
  expect_equal "$(cat out)" $'in\n[a b][][--][--help][$x]'
  expect_empty err
  expect_equal "$(fauxnic run --hosts 2 echo --hosts 3 -- x)" '--hosts 3 -- x'
  expect_equal "$(fauxnic run -- ls /proc/self/fd | xargs)" "$(command ls /proc/self/fd | xargs)"
}

test_keeps_the_users_own_preload() {
  LD_PRELOAD=libm.so.6 expect_status 0 fauxnic run -- sh -c 'echo $LD_PRELOAD; ibv_devices'
  expect_text out '^libm.so.6:'
  expect_text out faux0
}

test_a_command_that_cannot_run_gives_126_or_127() {
  mkdir -m 0 closed
  PATH=$PATH:$PWD/closed expect_status 127 fauxnic run -- no-such-program
  expect_text err 'cannot run "no-such-program": No such file'
  expect_status 127 fauxnic run run
  expect_status 127 fauxnic run -- FAUXNIC_HOST=0 true
  expect_text err 'put .env. before it'
  touch plain
  expect_status 126 fauxnic run -- ./plain
}

# refused PATTERN OPTION...
refused() {
  expect_status 125 fauxnic run "${@:2}" -- touch ran
  expect_text err "^fauxnic: .*$1"
  expect_empty out
  [[ ! -e ran ]] || fail "the command ran despite: ${*:2}"
}

test_a_bad_option_gives_125_and_its_cause_before_anything_runs() {
  printf '[network]\nhost = 2\n' >bad.toml
  refused 'unknown option --hots' --hots 2
  refused '--hosts: .*from 1 to 8192' --hosts 0
  refused '--hosts: .*whole number' --hosts two
  refused '--timeout: "30" needs a unit' --timeout 30
  refused 'not KEY=VALUE' --set network.hosts
  refused 'did you mean "nic.mtu"' --set nic.mut=1024
  refused 'bad.toml:2: .*did you mean "network.hosts"' --config bad.toml
  refused 'cannot read missing.toml' --config missing.toml
  refused 'cannot write missing/r.json' --result missing/r.json
  refused 'standard output' --result -
  refused '--result needs a value' --result --require-traffic
  refused '--pcap needs a value' --pcap= word
  refused 'same file' --result both --pcap both
  FAUXNIC_HOST=1 refused 'FAUXNIC_HOST is "1"'
  expect_status 125 fauxnic run
  expect_text err 'no command'
}

test_a_child_on_a_host_that_does_not_exist_is_told_so() {
  expect_status 1 fauxnic run --hosts 2 -- env FAUXNIC_HOST=2 ibv_devices
  expect_text err 'FAUXNIC_HOST is 2, but the last host is 1; try --hosts 3'
  expect_status 1 fauxnic run -- env FAUXNIC_HOST=one ibv_devices
  expect_text err "FAUXNIC_HOST must be a host's number"
}

test_set_overrides_the_file_and_reaches_the_device() {
  printf '[network]\nhosts = 8192\nlink_rate = "25Gbps"\n[nic]\nmtu = 2048\n' >fabric.toml
  expect_status 0 fauxnic run --config missing.toml --config fabric.toml \
    --set nic.mtu=1024 --set nic.max_qp=7 -- env FAUXNIC_HOST=8191 ibv_devinfo -v
  expect_text out 'active_mtu:\s+1024'
  expect_text out 'max_qp:\s+7$'
  expect_text out 'active_width:\s+1X'
  expect_text out '127\.0\.32\.0'
}

test_require_traffic_wants_a_delivered_message() {
  expect_status 123 fauxnic run --require-traffic -- ibv_devinfo
  expect_text err 'no RDMA message was delivered'
  # This one connects a queue pair, and then only waits.
  expect_status 123 fauxnic run --require-traffic -- sh -c 'timeout 0.5 fabric_loser; true'
  expect_status 3 fauxnic run --require-traffic -- sh -c 'exit 3'
  expect_status 0 fauxnic run --require-traffic -- dlopen_verbs
}

test_passes_on_signals() {
  local signal status
  for signal in TERM USR1 HUP; do
    rm -f ready
    fauxnic run -- bash -c "trap 'ibv_devices; exit 9' $signal; touch ready; while sleep 0.01; do :; done" >out &
    eventually test -e ready
    kill -s $signal $!
    status=0
    wait $! || status=$?
    expect_equal $status 9
    expect_text out faux0
  done
}

test_dies_of_the_signal_that_killed_its_command() {
  expect_status 139 fauxnic run -- sh -c 'ulimit -c 0; kill -SEGV $$'
  expect_status 137 fauxnic run -- sh -c 'kill -KILL $$'
}

# The first is sent to the whole group. The second, to fauxnic alone, comes behind any copy of it.
test_a_signal_to_the_whole_group_comes_once_and_spares_the_fabric() {
  setsid fauxnic run -- bash -c 'trap "echo one" USR1; trap "ibv_devices; exit" USR2
    touch ready; while :; do :; done' >out &
  eventually test -e ready
  kill -s USR1 -- -$!
  eventually grep -q one out
  kill -s USR2 $!
  wait $!
  expect_equal "$(grep -c one out)" 1
  expect_text out faux0
}

test_a_stream_that_the_command_closes_is_closed() {
  fauxnic run --timeout 20s -- sh -c 'exec >&-; until test -e seen; do sleep 0.01; done' |
    { cat && touch seen; }
}

test_many_fabrics_run_side_by_side() {
  local run pids=()
  for run in {1..8}; do
    fauxnic run --hosts 2 --result "$run.json" -- pair.sh ibv_rc_pingpong -g 0 -n "${run}00" >/dev/null &
    pids+=($!)
  done
  for run in {1..8}; do
    wait "${pids[run - 1]}"
    expect_json "$run.json" "[.flows[].messages] == [${run}00, ${run}00]"
  done
}

test_runs_from_a_folder_whose_name_ld_preload_cannot_hold() {
  cp -r "$(dirname "$(command -v fauxnic)")/.." 'odd: name'
  expect_status 0 'odd: name/bin/fauxnic' run -- sh -c ibv_devices
  expect_text out faux0
  rm 'odd: name'/lib/fauxnic/*
  expect_status 125 'odd: name/bin/fauxnic' run -- true
  expect_text err 'keep bin/ and lib/'
}
