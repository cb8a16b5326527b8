# shellcheck shell=bash
# Debian's ibverbs-utils.

test_devinfo() {
  local host
  for host in 0 1; do
    FAUXNIC_HOST=$host expect_status 0 fauxnic run --hosts $((host + 1)) -- ibv_devinfo -v
    expect_text out 'hca_id:\s+faux0'
    expect_text out 'state:\s+PORT_ACTIVE'
    expect_text out "GID\[  1\]:\s+::ffff:127.0.0.$((host + 1)), RoCE v2"
    expect_text out "GID\[  2\]:\s+fd66:6175:7800::$((host + 1)), RoCE v2"
    expect_empty err
  done
}

# -c reports a mismatch, but doesn't fail for it.
check_pingpong() {
  expect_equal "$(grep -c '1000 iters in' out)" 2
  if grep 'invalid data' out; then fail "the data was wrong"; fi
  expect_json result.json 'all(.flows[]; .status != "failed")'
}

pingpong() {
  on_one_host_and_two check_pingpong "$1" -g 0 -c
  on_one_host_and_two check_pingpong "$1" -g 0 -c -e
}

test_rc_pingpong() { pingpong ibv_rc_pingpong; }
test_uc_pingpong() { pingpong ibv_uc_pingpong; }
test_ud_pingpong() { pingpong ibv_ud_pingpong; }
test_srq_pingpong() { pingpong ibv_srq_pingpong; }

check_xsrq() {
  expect_equal "$(grep -c 'success$' out)" 2
  expect_json result.json '[.flows[] | select(.service == "XRC") | .messages] | add == 200'
}

test_xsrq_pingpong() {
  on_one_host_and_two check_xsrq ibv_xsrq_pingpong -g 0 -n 100
  on_one_host_and_two check_xsrq ibv_xsrq_pingpong -g 0 -n 100 -e -o
}

check_faults() {
  check_pingpong
  expect_json result.json '.totals.page_faults > 0'
}

test_rc_pingpong_on_demand_on_the_device_and_with_timestamps() {
  on_one_host_and_two check_faults ibv_rc_pingpong -g 0 -c -o
  on_one_host_and_two check_faults ibv_rc_pingpong -g 0 -c -O -P -o
  on_one_host_and_two check_pingpong ibv_rc_pingpong -g 0 -c -j -t
  expect_text out 'Average receive completion clock cycles = [1-9]'
}

test_rc_pingpong_with_the_builder_calls_over_ipv6() {
  on_one_host_and_two check_pingpong ibv_rc_pingpong -g 2 -c -N
}

test_the_demo() {
  expect_status 0 demo.sh
  expect_text out '1000 iters in'
  expect_text out '^ 65536 +5000 '
}
