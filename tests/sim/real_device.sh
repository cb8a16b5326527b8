#!/usr/bin/env bash
# Checks `--backend hardware` and `auto`, traces in both directions and the harness, on a RoCE device
# whose GID index 1 is an IPv4 address, such as Soft-RoCE.
# usage: real_device.sh FAUXNIC [RUNNER]
#
# RUNNER, or else $FAUXNIC_VM_RUNNER, is a program that runs its arguments on a machine with such a
# device, and shares the current folder and /usr with it. `env` is the runner for this machine.
# Without one, the status is 77.
# shellcheck disable=SC2016
set -euo pipefail

on_the_device() {
  # shellcheck source=../support/script_helpers.sh
  source ./script_helpers.sh
  export PATH=$PWD/bin:$PATH SERVER_HOST=0
  local backend address program trace
  for backend in hardware auto; do
    expect_status 0 fauxnic run --backend $backend --timeout 100s -- \
      sh -c 'test -z "${LD_PRELOAD-}" && ibv_devinfo -v && pair.sh ibv_rc_pingpong -g 1 -c -n 20'
    expect_text out '^20 iters in'
    if grep faux0 out; then fail "--backend $backend was emulated"; fi
  done
  expect_text err 'using the real device'

  address=$(sed -n 's/.*GID\[ *1\]:.*::ffff:\([0-9.]*\),.*/\1/p;T;q' out)
  expect_status 1 fauxnic wait --listening "$address:7174" --timeout 1ms
  expect_status 0 fauxnic run --backend hardware --timeout 100s -- sh -c '
    rping -s -V -C 3 -a 0.0.0.0 &
    fauxnic wait --listening $0:7174 && rping -c -V -v -C 3 -a $0 && wait $!' "$address"
  expect_text out 'rdma-ping-2: '

  expect_status 0 fauxnic record --out pingpong.real -- pair.sh ibv_rc_pingpong -g 1 -c -n 20
  expect_status 0 fauxnic record --out rping.real -- sh -c '
    rping -s -V -C 3 -a 0.0.0.0 &
    fauxnic wait --listening $0:7174 && rping -c -V -C 3 -a $0 && wait $!' "$address"
  for trace in *.model; do
    expect_status 0 fauxnic replay "$trace" --backend hardware
    expect_text out "complete on .* $(grep -c '"op":"completion"' "$trace") completions"
    echo "real_device: $trace: $(cat out)"
  done

  for program in key_value_test harness_tests; do
    LD_LIBRARY_PATH=$PWD/lib FAUXNIC_BACKEND=hardware expect_status 0 $program
    expect_text out 'PASSED  . [1-9]'
    echo "real_device: $program: $(grep -E '^\[ *(PASSED|SKIPPED) *\] [0-9]' out | xargs)"
  done

  # The emulated device hides the real one.
  expect_status 0 fauxnic run -- ibv_devinfo -l
  expect_equal "$(xargs <out)" '1 HCA found: faux0'
  echo "real_device: a ping-pong and rping ran on $address"
}

if [[ $1 == --on-the-device ]]; then
  on_the_device
  exit
fi

runner=${2:-${FAUXNIC_VM_RUNNER:-}}
if [[ -z $runner ]]; then
  echo "real_device: skipped, since FAUXNIC_VM_RUNNER is not set" >&2
  exit 77
fi
runner=$(realpath -s "$(command -v "$runner")")
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
build=$(dirname "$1")/..
cmake --build "$build" --target key_value_test >/dev/null
cmake --install "$build" --prefix "$scratch" >/dev/null
cp "$build"/tests/{key_value_test,harness_tests} "$here/../../examples/pair.sh" "$scratch/bin"
cp "$0" "$here/../support/script_helpers.sh" "$scratch"
cd "$scratch"
record() { bin/fauxnic run --hosts 2 --record "$1.model" -- bin/pair.sh "$@" >/dev/null; }
record ibv_rc_pingpong -g 0 -n 20
record ibv_ud_pingpong -g 0 -n 20
record ib_write_lat -F -n 20
record ib_read_bw -F -n 20
"$runner" bash real_device.sh --on-the-device
for trace in *.real; do
  bin/fauxnic replay "$trace" --result - | jq -e '[.flows[].messages] | add > 0' >/dev/null
  echo "real_device: $trace replays in the model"
done
