# shellcheck shell=bash
# libfabric's verbs provider across two hosts. conda_forge.sh runs these too.

# pingpong PROVIDER ENDPOINT SERVICE SIZE...
pingpong() {
  local size
  export -f call_server free_port pingpong_pair
  for size in "${@:4}"; do
    expect_status 0 fauxnic run --hosts 2 --timeout 120s --require-traffic --result result.json -- \
      bash -c 'pingpong_pair "$@"' - -p "$1" -e "$2" -c -I 50 -S "$size"
    expect_text out ' 50 +=50 '
    # The last message may still be unacknowledged as its sender exits.
    expect_json result.json "[.flows[] | select(.service == \"$3\" and .src != .dst).bytes] | add >= 99 * $size"
  done
}

test_pingpong_msg() { pingpong verbs msg RC 64 300000; }
test_pingpong_rdm() { pingpong 'verbs;ofi_rxm' rdm RC 64 300000; }
test_pingpong_dgram() { pingpong verbs dgram UD 64 1000; }

rma_calls() {
  expect_status 0 fauxnic run --hosts 2 --timeout 120s --require-traffic --result result.json -- \
    libfabric_rma "$1"
  expect_equal "$(paste -sd, out)" "read,readv,readmsg,write,writev,writemsg,\
writemsg with delivery completion,writedata,inject,injectdata,full queue"
  expect_json result.json '[.flows[] | select(.src == 0 and .dst == 1).bytes] | add > 16 * 1048576'
}

test_rma_calls_msg() { rma_calls msg; }
test_rma_calls_rdm() { rma_calls rdm; }
