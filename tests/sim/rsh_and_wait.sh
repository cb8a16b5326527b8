# shellcheck shell=bash disable=SC2016
# The commands that work within a run.

# within SCRIPT
within() { fauxnic run --hosts 3 --timeout 60s -- bash -euc "$1"; }

test_rsh_takes_a_number_an_address_or_a_name() {
  expect_status 0 within 'for host in 2 127.0.0.2 faux-host-2 fd66:6175:7800::2 localhost; do
    fauxnic rsh $host ibv_devinfo -v | grep -m1 -o "127\.0\.0\.[0-9]"; done'
  expect_equal "$(xargs <out)" '127.0.0.3 127.0.0.2 127.0.0.3 127.0.0.2 127.0.0.1'
}

test_rsh_joins_its_words_for_a_shell_and_passes_on_input_and_status() {
  expect_status 7 fauxnic run --hosts 2 -- \
    fauxnic rsh 1 'x=$FAUXNIC_HOST;' echo '$x' --help -- '"a  b"' '; cat; exit' 7 <<<in
  expect_equal "$(cat out)" $'1 --help -- a  b\nin'
  expect_empty err
  expect_equal "$(fauxnic run -- fauxnic rsh 0 -- echo x)" x
}

test_rsh_refuses_what_is_no_host() {
  local host
  for host in 3 faux-host-3 127.0.0.4 fd66:6175:7800::4; do
    expect_status 2 within "fauxnic rsh $host touch ran"
    expect_text err "rsh $host: there is no such host; the last is host 2"
  done
  for host in elsewhere faux-host- 4294967295; do
    expect_status 2 within "fauxnic rsh $host touch ran"
    expect_text err 'is no host; write one as'
  done
  expect_status 2 within 'fauxnic rsh -x 1 touch ran'
  expect_status 2 within 'fauxnic rsh 1'
  expect_text err 'no command'
  expect_status 2 fauxnic rsh 0 touch ran
  expect_text err 'no fabric here'
  [[ ! -e ran ]] || fail "a command ran"
}

test_a_command_finds_the_fauxnic_that_runs_it() {
  local program
  program=$(command -v fauxnic)
  expect_equal "$("$program" run -- printenv PATH)" "$PATH"
  mkdir other
  printf '#!/bin/sh\nexit 9\n' >other/fauxnic
  chmod +x other/fauxnic
  expect_status 0 env PATH="$PWD/other:/usr/bin" "$program" run -- fauxnic rsh 0 true
  expect_status 0 env -u PATH "$program" run -- fauxnic rsh 0 ibv_devices
  cp -r "$(dirname "$program")/.." 'odd: name'
  expect_status 0 env PATH=/usr/bin 'odd: name/bin/fauxnic' run -- fauxnic rsh 0 ibv_devices
  expect_text out faux0
}

test_open_mpi_starts_its_ranks_through_rsh() {
  expect_status 0 within 'mpirun --mca plm_rsh_agent "fauxnic rsh" --mca oob_tcp_if_include lo \
    -H 127.0.0.2,127.0.0.3 printenv FAUXNIC_HOST'
  expect_equal "$(sort out | xargs)" '1 2'
}

# Each of these servers takes just one connection, so a look that connected would spoil it.
test_wait_returns_once_a_late_server_listens() {
  expect_status 0 within 'fauxnic rsh 1 "sleep 0.3; rping -s -C 1 -a 0.0.0.0" &
    fauxnic wait --listening faux-host-1:7174; rping -c -C 1 -a 127.0.0.2; wait $!'
  expect_status 0 within 'fauxnic rsh 2 "sleep 0.3; rping -s -C 1 -a fd66:6175:7800::3" &
    fauxnic wait --listening [fd66:6175:7800::3]:7174; rping -c -C 1 -a fd66:6175:7800::3; wait $!'
  expect_status 0 within 'fauxnic rsh 1 "sleep 0.3; udaddy" &
    fauxnic wait --listening 127.0.0.2:7174; udaddy -s 127.0.0.2; wait $!'
  expect_status 0 within 'pair.sh sh -c "sleep \$FAUXNIC_HOST; exec ibv_rc_pingpong -g 0 -n 1 \$*" -'
}

test_wait_tells_rdma_cm_listeners_apart_and_forgets_the_dead() {
  expect_status 0 within 'absent() { ! fauxnic wait --timeout 1ms --listening "$1"; }
    FAUXNIC_HOST=1 rping -s -a 0.0.0.0 &
    fauxnic wait --listening 1:7174
    absent 2:7174; absent 1:7175; absent [fd66:6175:7800::2]:7174
    kill -KILL $!; wait
    until absent 1:7174; do :; done'
  expect_text err 'listening 2:7174: nothing listens there after 1ms'
}

test_wait_tells_tcp_listeners_apart_even_outside_a_run() {
  local listening bound
  exec 3< <(exec python3 -c 'import socket, time
listening, bound = socket.create_server(("127.0.0.2", 0)), socket.socket()
bound.bind(("127.0.0.2", 0))
print(listening.getsockname()[1], bound.getsockname()[1], flush=True)
time.sleep(60)')
  trap 'kill $!' EXIT
  read -r listening bound <&3
  expect_status 0 fauxnic wait --listening "127.0.0.2:$listening"
  expect_status 1 fauxnic wait --listening "127.0.0.3:$listening" --timeout 1ms
  expect_status 1 fauxnic wait --listening "127.0.0.2:$bound" --timeout 1ms
}

test_wait_refuses_bad_input_at_once() {
  local address
  for address in 127.0.0.2 127.0.0.2:0 127.0.0.2:65536 127.0.0.2:x ::1:7174; do
    expect_status 2 fauxnic wait --listening $address
    expect_text err 'write an address and a port'
  done
  expect_status 2 within 'fauxnic wait --listening 127.0.0.4:7174'
  expect_text err 'no such host'
  expect_status 2 fauxnic wait --listening 127.0.0.1:7174 --timeout 5
  expect_text err 'needs a unit'
  expect_status 2 fauxnic wait
}

test_a_pair_ends_if_its_server_does_without_listening() {
  expect_status 3 within 'pair.sh sh -c "exit 3"'
}
