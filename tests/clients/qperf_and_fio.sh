# shellcheck shell=bash
# Two benchmarks that connect through rdma_cm, with the server on host 1.

# across FUNCTION [ARGUMENT...]
across() {
  export -f call_server free_port "${1?}"
  expect_status 0 fauxnic run --hosts 2 --timeout 120s --require-traffic --result result.json -- \
    bash -c '"$@"' - "$@"
}

qperf_pair() {
  local port
  port=$(free_port)
  FAUXNIC_HOST=1 qperf -lp "$port" >&2 &
  call_server $! "127.0.0.2:$port" qperf -lp "$port" 127.0.0.2 -cm1 -t 1 "$1" quit
}

# qperf's server tells the client its rdma_cm port before it listens there. So a run is repeated if
# the client was refused, as it can be on a busy machine, and for no other reason.
qperf_tests() {
  local name tries
  for name; do
    tries=0
    until (across qperf_pair "$name"); do
      expect_text out 'RDMA CM: Event rejected'
      ((++tries < 10)) || fail "$name was refused every time"
    done
    expect_text out '^ +(bw|latency|msg_rate) += +[1-9]'
    expect_json result.json 'any(.flows[]; .service == "RC" and .messages > 0 and .src != .dst)'
  done
}

test_qperf_sends() { qperf_tests rc_bw rc_bi_bw rc_lat; }
test_qperf_reads_and_writes() { qperf_tests rc_rdma_{read_bw,read_lat,write_bw,write_lat,write_poll_lat}; }
test_qperf_atomics() { qperf_tests rc_{compare_swap,fetch_add}_mr ver_rc_{compare_swap,fetch_add}; }

# fio allows no RNR retry, so its server gets a receive for every block at once. usage: fio_pair VERB
fio_pair() {
  local job=(fio --name=job --ioengine=rdma --port=7174 --bs=64k --size=4m --output-format=json)
  FAUXNIC_HOST=1 "${job[@]}" --rw=read --iodepth=64 --output=server.json &
  call_server $! 127.0.0.2:7174 \
    "${job[@]}" --rw=write --iodepth=4 --hostname=127.0.0.2 --verb="$1" --output=client.json
}

test_fio() {
  local verb
  for verb in write read send; do
    across fio_pair $verb
    expect_json client.json '.jobs[0] | .error == 0 and .write.io_bytes == 4194304'
    expect_json result.json '[.flows[] | select(.src == 0 and .dst == 1).bytes] | add >= 4194304'
  done
}
