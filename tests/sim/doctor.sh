# shellcheck shell=bash disable=SC2016
# `fauxnic doctor`, with things really taken away from it.

# expect_row VERDICT SUBJECT [FACT]
expect_row() { expect_text out "^$1 +$2 +.*${3:-}"; }

# The doctor's word must be true of a stock program. usage: expect_verdict STATUS STARTER...
expect_verdict() {
  local status=0
  "${@:2}" fauxnic run --timeout 60s -- ibv_devinfo >/dev/null 2>&1 || status=1
  expect_equal "$status" "$1"
  expect_status "$1" "${@:2}" fauxnic doctor
}

# hiding PATH COMMAND... shows the command an empty file or folder there.
hiding() {
  unshare --map-root-user --mount sh -c '
    if [ -d "$0" ]; then mount -t tmpfs none "$0"; else mount --bind /dev/null "$0"; fi &&
    exec "$@"' "$@"
}

copy_installation() {
  mkdir copy
  cp -r "$(installed bin)" "$(installed lib)" copy
  PATH=$PWD/copy/bin:$PATH
}

test_all_is_well_and_nothing_is_left() {
  FAUXNIC_HOST=7 expect_status 0 fauxnic doctor
  for subject in /proc installation preloading libibverbs transfer 'virtual clock' rdtsc recording \
    checking EFA; do
    expect_row ok "$subject"
  done
  # These depend on the machine, so they are set against a run.
  if fauxnic run -- ibv_devinfo 2>&1 | grep 'slower path'; then dma=limited; else dma=ok; fi
  expect_row "$dma" DMA
  if fauxnic run --backend hardware -- true 2>/dev/null; then real=ok; else real=none; fi
  expect_row "$real" 'real device'
  expect_text out '^Runs work here'
  expect_empty err
  expect_equal "$(find . "$TMPDIR" -mindepth 1 ! -name out ! -name err)" ""
}

test_it_works_within_a_run_unless_its_clock_is_virtual() {
  expect_status 0 fauxnic run -- fauxnic doctor
  expect_row ok transfer
  expect_status 2 fauxnic run --clock virtual -- fauxnic doctor
  expect_text err 'virtual clock'
}

test_without_process_vm_dma_is_limited() {
  expect_verdict 0 forbidding eperm
  expect_row ok transfer
  expect_row limited DMA 'Operation not permitted'
  expect_text out '-> .*seccomp'
  expect_text out 'within the limits above'
}

test_a_counter_that_cannot_be_trapped_is_noticed() {
  expect_verdict 0 forbidding trap
  expect_row ok 'virtual clock'
  expect_row limited rdtsc "machine's own count"
}

test_without_memfd_no_run_works() {
  expect_verdict 1 forbidding memfd
  expect_row FAILED preloading
  expect_text out memfd_create
}

test_few_descriptors_are_a_limit_and_too_few_a_failure() {
  expect_verdict 0 prlimit --nofile=140
  expect_row limited 'open files' 'at most 20 '
  expect_verdict 1 prlimit --nofile=8
  expect_text out '^FAILED'
}

test_a_missing_or_damaged_library_of_ours_is_named() {
  copy_installation
  echo damaged >copy/lib/fauxnic/libfauxnic-checker.so
  expect_verdict 0 env
  expect_row limited checking libfauxnic-checker.so
  echo damaged >copy/lib/fauxnic/libfauxnic-preload.so
  expect_verdict 1 env
  expect_row FAILED preloading libfauxnic-preload.so
  rm copy/lib/fauxnic/libfauxnic-preload.so
  expect_verdict 1 env
  expect_row FAILED installation 'libfauxnic-preload.so: No such file'
  expect_text out "^Runs don't work here"
}

test_missing_providers_are_named() {
  needs_namespaces
  expect_verdict 1 hiding /etc/libibverbs.d
  expect_row ok preloading
  expect_row FAILED libibverbs
  expect_text out 'install ibverbs-providers'
  expect_verdict 0 hiding /etc/libibverbs.d/efa.driver
  expect_row limited EFA
}

test_without_proc_no_run_works() {
  needs_namespaces
  expect_verdict 1 hiding /proc
  expect_row FAILED /proc
}

# A run on the virtual clock would hang there, and so it is refused.
test_another_namespaces_proc_is_a_limit() {
  needs_namespaces
  expect_verdict 0 unshare --map-root-user --pid --kill-child
  expect_row limited /proc 'not that of this pid namespace'
  expect_row limited 'virtual clock' "can't watch the programs"
}
