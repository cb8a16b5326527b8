# shellcheck shell=bash
# Stock programs under the profile mlx5.

as_mlx5() { fauxnic run --set nic.profile=mlx5 --timeout 120s "$@"; }

# rdma_core_test MODULE COUNT [OPTION...]. Most failures become skips, so it counts the passes.
rdma_core_test() {
  local shipped=/usr/share/doc/rdma-core/tests
  [[ -e $shipped/run_tests.py ]] || fail "python3-pyverbs lacks $shipped; ./dev test restores it"
  cp -r $shipped tests
  gunzip tests/*.gz
  expect_status 0 as_mlx5 "${@:3}" -- /usr/bin/python3 tests/run_tests.py -v "$1"
  expect_text err "^Ran $2 tests? "
  expect_equal "$(tail -1 err)" OK
  if grep -E 'skipped|Exception|Error' err; then fail "something went wrong"; fi
}

test_rdma_cores_pp_test_passes() { rdma_core_test test_mlx5_pp 1; }
test_rdma_cores_sched_tests_pass() { rdma_core_test test_mlx5_sched 2 --require-traffic; }

test_perftest_and_a_pingpong_run() {
  expect_status 0 as_mlx5 --hosts 2 --require-traffic -- pair.sh ib_write_bw -F -n 200
  expect_text out '^ 65536 +200 '
  expect_status 0 as_mlx5 --hosts 2 --require-traffic -- pair.sh ibv_rc_pingpong -g 0 -c
  expect_text out '1000 iters in'
}

# UCX's own mlx5 transports would write the hardware's queues, where nobody reads them.
test_ucx_keeps_to_plain_verbs() {
  expect_status 0 as_mlx5 -- ucx_info -d
  expect_equal "$(grep -B1 'Device: faux0' out | awk '/Transport/ { print $3 }' | xargs)" 'rc_verbs ud_verbs'
  if grep -E 'ERROR|WARN' out err; then fail "UCX complained"; fi
  expect_status 0 as_mlx5 -- find /sys/class/infiniband /sys/class/infiniband_verbs -type f -exec cat {} +
  expect_text out fauxnic-mlx5
  if grep -i 15b3 out; then fail "sysfs has the PCI id"; fi
}
