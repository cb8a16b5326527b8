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

# The path of a file of the installation that is being tested.
installed() { realpath "$(dirname "$(command -v fauxnic)")/../$1"; }

# Runs a command under a seccomp filter that answers process_vm_readv and process_vm_writev with
# EPERM, or with death. `old` is EPERM on a kernel that also lacks the PROCMAP_QUERY ioctl.
# `memfd` refuses memfd_create in their place, and `trap` prctl(PR_SET_TSC).
# usage: exec_forbidding eperm|death|old|memfd|trap COMMAND...
exec_forbidding() {
  exec python3 -c 'import ctypes, os, struct, sys
LOAD, EQUALS, RETURN, ALLOW, ERRNO, KILL = 0x20, 0x15, 0x06, 0x7fff0000, 0x50000, 0x80000000
steps = [(LOAD, 0, 0, 0), (EQUALS, 1, 0, 310), (EQUALS, 0, 1, 311),
         (RETURN, 0, 0, KILL if sys.argv[1] == "death" else ERRNO | 1)]
if sys.argv[1] == "old":
    steps += [(EQUALS, 0, 3, 16), (LOAD, 0, 0, 24), (EQUALS, 0, 1, 0xc0686611),
              (RETURN, 0, 0, ERRNO | 25)]
if sys.argv[1] == "memfd":
    steps = [(LOAD, 0, 0, 0), (EQUALS, 0, 1, 319), (RETURN, 0, 0, ERRNO | 1)]
if sys.argv[1] == "trap":
    steps = [(LOAD, 0, 0, 0), (EQUALS, 0, 3, 157), (LOAD, 0, 0, 16), (EQUALS, 0, 1, 26),
             (RETURN, 0, 0, ERRNO | 1)]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0  # PR_SET_SECCOMP
os.execvp(sys.argv[2], sys.argv[2:])' "$@"
}

forbidding() { (exec_forbidding "$@"); }

needs_namespaces() { unshare --map-root-user --pid --fork --mount-proc --net true || exit 77; }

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
