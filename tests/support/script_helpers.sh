# shellcheck shell=bash
# What every test script can use.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect_status STATUS COMMAND... leaves the command's output in the files `out` and `err`.
expect_status() {
  local status=0
  "${@:2}" >out 2>err || status=$?
  ((status == $1)) || fail "status $status, not $1, from: ${*:2}"$'\n'"$(cat out err)"
}

# expect_text FILE PATTERN
expect_text() { grep -qE -- "$2" "$1" || fail "$1 lacks /$2/:"$'\n'"$(cat "$1")"; }

expect_empty() { [[ ! -s $1 ]] || fail "$1 isn't empty:"$'\n'"$(cat "$1")"; }

# expect_equal ACTUAL EXPECTED
expect_equal() { [[ $1 == "$2" ]] || fail "got \"$1\", not \"$2\""; }

# expect_json FILE CONDITION
expect_json() { jq -e "$2" "$1" >/dev/null || fail "$1 doesn't satisfy: $2"$'\n'"$(head -80 "$1")"; }

eventually() {
  for _ in {1..1500}; do
    if "$@"; then return; fi
    sleep 0.01
  done
  fail "never happened: $*"
}

# Runs a program's server and client on one host and then across two, and each time calls CHECK
# with the number of hosts. usage: on_one_host_and_two CHECK PROGRAM [ARGUMENT...]
on_one_host_and_two() {
  local hosts
  for hosts in 1 2; do
    echo "$hosts host(s): ${*:2}"
    SERVER_HOST=$((hosts - 1)) SHOW_SERVER=1 expect_status 0 \
      fauxnic run --hosts "$hosts" --timeout 120s --require-traffic --result result.json -- \
      pair.sh "${@:2}"
    expect_json result.json "[.flows[] | select(.messages > 0) | .src + .dst] | unique == [$hosts - 1]"
    "$1" "$hosts"
  done
}

# TCP ports are shared by all hosts and all fabrics. This range is below the ephemeral one.
free_port() {
  local port=$((10000 + $$ % 20000))
  while [[ -n $(ss -Hatn "sport = :$port") ]]; do port=$((10000 + RANDOM % 20000)); done
  echo "$port"
}

# call_server PID ADDRESS:PORT CLIENT... runs the client once the server listens, and fails if
# either does. It leaves no server behind.
call_server() {
  if fauxnic wait --listening "$2" && "${@:3}"; then wait "$1"; else kill "$1"; false; fi
}

# pingpong_pair OPTION... runs fi_pingpong between hosts 0 and 1.
pingpong_pair() {
  local port
  port=$(free_port)
  fi_pingpong "$@" -B "$port" >&2 &
  call_server $! "127.0.0.1:$port" env FAUXNIC_HOST=1 fi_pingpong "$@" -P "$port" 127.0.0.1
}

# Open MPI over UCX, with a rank on each of four hosts.
# shellcheck disable=SC2034,SC2054
mpirun_on_four=(mpirun -H faux-host-0,faux-host-1,faux-host-2,faux-host-3 --bind-to none
  --mca plm_rsh_agent 'fauxnic rsh' --mca oob_tcp_if_include fauxeth0 --mca btl self --mca pml ucx
  --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_NET_DEVICES=faux0:1)
