# shellcheck shell=bash
# Debian's perftest.

check_report() {
  expect_text out "^ $last_size +[0-9]+ +[0-9.]+ "
  expect_json result.json 'all(.flows[]; .status != "failed")'
}

# perftest PROGRAM DEFAULT_SIZE. Only bandwidth tests take -b and -q, and atomics have one size.
perftest() {
  last_size=$2
  on_one_host_and_two check_report "$1" -F
  if [[ $1 == *_bw ]]; then
    on_one_host_and_two check_report "$1" -F -b
    on_one_host_and_two check_report "$1" -F -q 8 -n 1000
  fi
  if [[ $1 != *atomic* ]]; then
    last_size=8388608
    on_one_host_and_two check_report "$1" -F -a -n 100
  fi
}

test_send_lat() { perftest ib_send_lat 2; }
test_write_lat() { perftest ib_write_lat 2; }
test_read_lat() { perftest ib_read_lat 2; }
test_atomic_lat() { perftest ib_atomic_lat 8; }
test_send_bw() { perftest ib_send_bw 65536; }
test_write_bw() { perftest ib_write_bw 65536; }
test_read_bw() { perftest ib_read_bw 65536; }
test_atomic_bw() { perftest ib_atomic_bw 8; }

test_on_demand_paging_and_shared_receive_queues() {
  last_size=4096
  on_one_host_and_two check_report ib_write_bw -F -s 4096 -n 200 --odp
  on_one_host_and_two check_report ib_send_lat -F -s 4096 -n 200 --odp
  on_one_host_and_two check_report ib_send_lat -F -s 4096 -n 200 --odp -c UD
  on_one_host_and_two check_report ib_send_bw -F -s 4096 -n 200 --odp -c UD
  on_one_host_and_two check_report ib_send_bw -F -s 4096 -n 200 --use-srq -q 2
}

# perftest keeps its XRC domains' files under fixed names in /tmp, so it gets a /tmp of its own. The
# test's folder stays where it was.
# shellcheck disable=SC2016 # The inner shell expands them.
with_own_tmp() {
  local folder=${PWD%/*}
  mkdir -p "tmp${folder#/tmp}"
  unshare --map-root-user --mount sh -c \
    'mount --bind "$0" "tmp${0#/tmp}" && mount --rbind tmp /tmp && exec "$@"' "$folder" "$@"
}

test_xrc() {
  unshare --map-root-user --mount true || exit 77
  local program last_size=4096
  for program in ib_send_bw ib_write_bw; do
    expect_status 0 with_own_tmp fauxnic run --hosts 2 --timeout 120s --require-traffic \
      --result result.json -- pair.sh $program -F -s 4096 -n 200 -c XRC
    check_report
  done
}

test_write_bw_under_each_congestion_control() {
  local control
  for control in dcqcn timely swift hpcc; do
    expect_status 0 fauxnic run --hosts 2 --timeout 120s --result result.json \
      --set pacing.congestion_control=$control -- pair.sh ib_write_bw -F -b -q 2 -n 50
    expect_json result.json '[.flows[] | [.status, .messages]] == [range(4) | ["complete", 50]]'
  done
}
