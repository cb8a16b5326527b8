# shellcheck shell=bash
# Programs of ours that use stock libibverbs, and ordinary tools on the device's files.

test_byte_checker() {
  local hosts gid_index
  for hosts in 1 2; do
    for gid_index in 0 2; do
      expect_status 0 fauxnic run --hosts $hosts --require-traffic -- byte_checker $((hosts - 1)) $gid_index
      expect_text out '^69 transfers were right'
    done
  done
}

test_dlopen() {
  local host
  for host in 0 1; do
    FAUXNIC_HOST=$host expect_status 0 fauxnic run --hosts $((host + 1)) --require-traffic -- dlopen_verbs
    expect_text out '^faux0: through dlopen$'
  done
}

test_another_preload_can_share_the_hook() {
  LD_PRELOAD=$(dirname "$(command -v fauxnic)")/libpost_counter.so \
    expect_status 0 fauxnic run --hosts 2 --require-traffic -- pair.sh ibv_rc_pingpong -g 0 -n 7
  expect_text out '^7 posts$'
}

test_valgrind_finds_no_fault_with_the_shim() {
  expect_status 0 fauxnic run --hosts 2 -- \
    pair.sh valgrind -q --error-exitcode=9 ibv_srq_pingpong -g 0 -n 20 -e
}

# The client stops at a breakpoint for a second, in the middle of the exchange.
ping_pong_under_gdb() {
  cat >client_under_gdb <<'END'
[[ $FAUXNIC_HOST == 0 ]] || exec "$@"
exec gdb -nx -q -batch -return-child-result -ex 'set debuginfod enabled off' \
  -ex 'set breakpoint pending on' -ex 'handle SIGSEGV nostop noprint pass' -ex 'break ibv_get_cq_event' \
  -ex 'ignore 1 10' -ex run -ex 'shell sleep 1' -ex delete -ex continue --args "$@"
END
  expect_status 0 fauxnic run --hosts 2 --timeout 100s --require-traffic "$@" -- \
    pair.sh bash client_under_gdb ibv_rc_pingpong -g 0 -e -c -n 100
  expect_text out '^Breakpoint 1.*in ibv_get_cq_event'
  expect_text out '^100 iters in [1-9]'
}

test_a_breakpoint_breaks_nothing() { ping_pong_under_gdb; }
test_a_breakpoint_breaks_nothing_on_the_virtual_clock() { ping_pong_under_gdb --clock virtual; }

test_a_program_with_address_sanitizer_starts_whatever_its_options() {
  expect_status 0 fauxnic run -- env ASAN_OPTIONS=detect_leaks=0 sanitized_program
}

test_the_devices_files_look_real() {
  local device=/sys/class/infiniband/faux0
  expect_equal "$(fauxnic run -- ls /sys/class/infiniband)" faux0
  expect_equal "$(fauxnic run -- cat $device/ports/1/../1/state)" '4: ACTIVE'
  expect_equal "$(fauxnic run -- bash -c "echo $device/ports/*/gids/*2")" $device/ports/1/gids/2
  expect_equal "$(fauxnic run -- find $device -path '*types*' -type f | wc -l)" 3
  expect_equal "$(fauxnic run -- stat -c '%F %t:%T' /dev/infiniband/uverbs0)" 'character special file e7:c0'
  expect_equal "$(fauxnic run -- realpath $device/ports/1/..)" $device/ports
  expect_status 0 fauxnic run -- test -w /dev/infiniband/uverbs0
  expect_status 0 fauxnic run -- ls -lR $device
  expect_empty err
  expect_status 1 fauxnic run -- cat $device/nothing
  expect_status 1 fauxnic run -- tee $device/node_desc </dev/null
}

test_the_shim_exports_only_what_it_lists_and_needs_only_libc() {
  local shim
  shim=$(fauxnic run -- printenv LD_PRELOAD)
  expect_equal "$(objdump -p "$shim" | awk '$1 == "NEEDED" && $2 !~ /^ld-/ { print $2 }')" libc.so.6
  nm -D --defined-only "$shim" | awk '{ print $3 }' >symbols
  expect_text symbols '^verbs_set_ops$'
  if grep -E '^(_Z|ibv_|__cxa|__gxx)' symbols; then fail "it exports more"; fi
}
