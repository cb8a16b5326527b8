# shellcheck shell=bash disable=SC2016
# Recordings of URMA's and EFA's programs, and their replays.

prefix=$(dirname "$(dirname "$(command -v fauxnic)")")

# records PROFILE [OPTION...] -- COMMAND... leaves a trace in `t`, from which nothing was left out.
records() {
  expect_status 0 fauxnic run --hosts 2 --timeout 60s --quiet --record t --result recorded.json \
    --set "nic.profile=$1" "${@:2}"
  if grep 'fauxnic: ' err; then fail "the recording wasn't whole"; fi
}

# The replay's queues carry what the programs' did.
replays() {
  expect_status 0 fauxnic replay t --result replayed.json "$@"
  local moved='[.flows[] | select(.messages > 0) | [.src, .messages, .bytes]] | sort'
  expect_equal "$(jq -c "$moved" replayed.json)" "$(jq -c "$moved" recorded.json)"
}

failures() { jq -r 'select(.op == "completion").status | values' t | xargs; }

test_the_message_queue() {
  cc -I"$prefix/include/ub/umdk/urma" -o queue "$prefix"/share/doc/fauxnic/examples/message_queue/*.c \
    "$prefix/lib/fauxnic/liburma.so.0"
  records ub --payloads -- ./queue
  expect_text t '"opcode":"RDMA_WRITE","flags":\["RELAXED"\]'
  expect_text t '"flags":\["SIGNALED","STRONG"'
  expect_text t '"op":"cq_event"'
  expect_text t "\"data\":\"[0-9a-f]*$(printf 'message 11' | od -An -tx1 | tr -d ' ')"
  replays
  replays --timing asap --set nic.profile=cx5-100g
  expect_status 0 fauxnic trace show t
  expect_equal "$(grep -cE ' JF[SR] ' out)" 4

  # Each side's JFS times out, is flushed and is made again. The cut is timed by the packets.
  records ub --clock virtual --fault link-down:host=0,opcode=write,nth=9,for=10ms -- ./queue
  expect_text t '"status":"RETRY_EXC_ERR".*"vendor_err":9'
  expect_text t '"event":"QP_LAST_WQE_REACHED"'
  expect_status 0 fauxnic replay t --errors inject
}

test_each_urma_failure_happens_again() {
  records ub -- urma_blunders
  expect_equal "$(xargs <out)" '0 8 4 10 8 0 0 2 6 12 13 14'
  expect_equal "$(failures)" \
    'REM_ACCESS_ERR LOC_PROT_ERR RNR_RETRY_EXC_ERR REM_ACCESS_ERR LOC_LEN_ERR REM_INV_REQ_ERR WR_FLUSH_ERR'
  expect_text t '"opcode":"ATOMIC_FETCH_AND_XOR"'
  expect_text t '"opcode":"RECV".*"imm":"0xfedcba9876543210"'
  replays
}

test_the_record_command_and_model_events() {
  expect_status 0 fauxnic run --set nic.profile=ub --quiet --result recorded.json -- \
    fauxnic record --out t -- urma_blunders
  replays
  records ub --model-events -- urma_blunders
  expect_status 0 fauxnic trace export t --format csv --out table.csv
  expect_equal "$(wc -l <table.csv)" 9
}

test_perftest_over_srd() {
  records efa -- pair.sh ib_send_bw -c SRD -F -n 200
  expect_text t '"type":"JETTY".*"traits":\["GUARDED"\],"max_msg_sz":8928'
  replays
  records efa -- pair.sh ib_read_bw -c SRD -F -n 20
  replays
}

test_libfabric_over_srd_and_ud() {
  export -f call_server free_port pingpong_pair
  local endpoint
  for endpoint in rdm dgram; do
    records efa -- env FI_EFA_ENABLE_SHM_TRANSFER=0 bash -c 'pingpong_pair "$@"' - -p efa -e "$endpoint" -S 1024
    expect_status 0 fauxnic replay t --result replayed.json
    expect_json replayed.json '[.flows[] | select(.service == "JETTY" and .messages >= 10).src] | sort == [0, 1]'
  done
  expect_text t '"traits":\["UNRELIABLE","GRH","GUARDED"\]'
}

test_each_srd_failure_happens_again() {
  records efa -- efa_blunders
  expect_equal "$(xargs <out)" '10 9 9 6 0 0 6 11 1'
  expect_equal "$(failures)" \
    'RNR_RETRY_EXC_ERR REM_INV_RD_REQ_ERR REM_INV_RD_REQ_ERR LOC_LEN_ERR LOC_LEN_ERR REM_INV_REQ_ERR WR_FLUSH_ERR'
  replays
}
