# shellcheck shell=bash disable=SC2016
# The choice of --backend. real_device.sh tries it on a device that works.

needs_no_device() { if [[ -e /sys/class/infiniband_verbs/uverbs0 ]]; then exit 77; fi; }

# Runs a command on a machine that seems to have a device, whose file is /dev/infiniband/FILE.
# usage: beside_a_device FILE COMMAND...
beside_a_device() {
  unshare --map-root-user --mount sh -c 'mount -t tmpfs none /sys/class && mount -t tmpfs none /dev &&
    mkdir -p /sys/class/infiniband_verbs/uverbs3 /dev/infiniband && touch "/dev/infiniband/$0" &&
    exec "$@"' "$@"
}

test_without_a_device_hardware_is_an_error_and_auto_emulates() {
  needs_no_device
  expect_status 125 fauxnic run --backend hardware -- touch ran
  expect_text err 'this machine has no RDMA device'
  # An emulated device doesn't pass for a real one.
  expect_status 125 fauxnic run -- fauxnic run --backend hardware -- touch ran
  [[ ! -e ran ]] || fail "the command ran"
  expect_status 0 fauxnic run --backend auto --hosts 2 --require-traffic -- byte_checker 1
  expect_text err 'emulating, since this machine has no RDMA device'
}

test_sim_is_the_default_and_no_other_kind_is_taken() {
  expect_status 0 fauxnic run --backend sim -- ibv_devices
  expect_text out faux0
  expect_empty err
  expect_status 125 fauxnic run --backend real -- true
  expect_text err 'is not sim, hardware or auto'
}

test_hardware_refuses_the_options_of_a_fabric() {
  local option
  for option in --hosts=2 --config=f --set=seed=1 --plugin=f --seed=1 --result=f --pcap=f --frames=f \
    --require-traffic; do
    expect_status 125 fauxnic run --backend hardware "$option" -- touch f
    expect_text err "^fauxnic: ${option%%=*} can't apply to a real device"
  done
  [[ ! -e f ]] || fail "something ran"
}

test_beside_a_device_the_command_gets_no_shim() {
  unshare --map-root-user --mount true || exit 77
  local backend show=(sh -c 'echo "[${LD_PRELOAD-}${FAUXNIC_SOCKET-}]"; exit 7')
  for backend in hardware auto; do
    expect_status 7 beside_a_device uverbs3 fauxnic run --backend $backend -- "${show[@]}"
    expect_equal "$(cat out)" '[]'
  done
  expect_text err 'using the real device /dev/infiniband/uverbs3'
  LD_PRELOAD=libm.so.6 expect_status 7 beside_a_device uverbs3 \
    fauxnic run -- fauxnic run --backend hardware -- "${show[@]}"
  expect_equal "$(cat out)" '[libm.so.6]'
  expect_status 124 beside_a_device uverbs3 fauxnic run --backend auto --timeout 100ms -- sleep 60
  expect_status 125 beside_a_device uverbs3 fauxnic run --backend auto --hosts 2 -- true
  expect_text err "hosts can't apply to a real device"
  expect_status 125 beside_a_device another fauxnic run --backend hardware -- true
  expect_text err "can't be opened \(/dev/infiniband/uverbs3: No such file"
}
