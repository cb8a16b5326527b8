# shellcheck shell=bash
# Debian's programs that connect through rdma_cm, with the server on host 1 and port 7174.

serve_and_call() {
  local address=127.0.0.2
  if [[ $2 == *::* ]]; then address='[fd66:6175:7800::2]'; fi
  FAUXNIC_HOST=1 bash -c "$1" >&2 &
  call_server $! "$address:7174" bash -c "$2"
}

# across SERVER CLIENT [OPTION...]
across() {
  export -f call_server serve_and_call
  expect_status 0 fauxnic run --hosts 2 --timeout 120s --require-traffic --result result.json \
    "${@:3}" -- bash -c 'serve_and_call "$@"' - "$1" "$2"
  expect_json result.json '[.flows[] | select(.messages > 0) | .src + .dst] | unique == [1]'
}

shark() { tshark -r capture.pcap -o udp.ignore_ipv6_zero_checksum:TRUE "$@" 2>shark.err; }

# The first value of each field in the last datagram that has the first.
fields() {
  shark -Y "infiniband.$1" -T fields -E occurrence=f "${@/#/-einfiniband.}" | tail -1 | xargs
}

test_rping_validates_its_data_over_ipv4_and_ipv6() {
  local address
  for address in 127.0.0.2 fd66:6175:7800::2; do
    across "rping -s -V -C 20 -S 9000 -a $address" "rping -c -V -v -C 20 -S 9000 -a $address"
    expect_text out 'rdma-ping-19: '
  done
}

test_rping_with_queue_pairs_of_its_own() {
  across 'rping -s -q -V -C 3 -a 0.0.0.0' 'rping -c -q -V -v -C 3 -a 127.0.0.2'
  expect_text out 'rdma-ping-2: '
}

test_ucmatose_with_many_connections_and_migration() {
  across 'ucmatose -p 7174 -c 20 -m' 'ucmatose -p 7174 -c 20 -m -s 127.0.0.2'
  expect_text out 'data transfers complete'
}

test_udaddy() {
  across 'udaddy -c 4' 'udaddy -c 4 -s 127.0.0.2' --pcap capture.pcap
  expect_text out 'data transfers complete'
  expect_equal "$(shark -Y 'infiniband.mad' -T fields -e infiniband.mad.attributeid | sort -u | xargs)" '0x0017 0x0018'
}

# mckey pauses for 3 s before it sends, so both families go at once. A receiver ends only when it
# has every message.
multicast() {
  FAUXNIC_HOST=1 stdbuf -oL mckey -m "$1" -C 50 -S 1000 -c 2 >"$1.log" &
  eventually grep -qs joined "$1.log"
  mckey -s -m "$@" -C 50 -S 1000 && wait $!
}

test_mckey_over_ipv4_and_as_a_send_only_member_over_ipv6() {
  export -f eventually fail multicast
  expect_status 0 fauxnic run --hosts 2 --timeout 60s --require-traffic -- \
    bash -c 'multicast 239.1.2.3 & (multicast ff0e::5 -o) && wait $!'
  expect_text 239.1.2.3.log 'joined dgid: ::ffff:239.1.2.3 '
  expect_text 239.1.2.3.log 'data transfers complete'
  expect_text ff0e::5.log 'data transfers complete'
}

test_rstream_verifies_its_data() {
  across 'rstream -p 7174 -T v -I 5 -C 10 -S 70000' \
    'rstream -p 7174 -T v -I 5 -C 10 -S 70000 -s 127.0.0.2'
  expect_text out '^custom '
}

test_rdma_server_and_client() {
  across 'rdma_server -p 7174' 'rdma_client -p 7174 -s 127.0.0.2'
  expect_text out 'rdma_client: end 0'
}

test_rdma_xserver_and_xclient_over_rc_and_xrc() {
  local type
  for type in r x; do
    across "rdma_xserver -p 7174 -c $type" "rdma_xclient -p 7174 -c $type -s 127.0.0.2"
    expect_text out 'rdma_xclient: end 0'
    expect_text err 'rdma_xserver: end 0'
  done
}

test_valgrind_finds_no_fault_with_a_client() {
  across 'rdma_server -p 7174' 'valgrind -q --error-exitcode=9 rdma_client -p 7174 -s 127.0.0.2'
}

# perftest's client makes its second connection without waiting for the server to listen again. So
# a run is repeated if that was refused, as it can be on a busy machine, and for no other reason.
test_perftest() {
  local program tries
  for program in ib_send_lat ib_write_bw ib_read_bw; do
    tries=0
    until (across "$program -p 7174 -R -F -n 50" "$program -p 7174 -R -F -n 50 127.0.0.2"); do
      expect_text err 'RDMA_CM_EVENT_REJECTED; error: 8'
      ((++tries < 10)) || fail "$program was refused every time"
    done
    expect_text out '^ [0-9]+ +50 +[0-9.]+ '
  done
}

test_wireshark_reads_the_handshake() {
  across 'ucmatose -p 7174' 'ucmatose -p 7174 -t 104 -s 127.0.0.2' --pcap capture.pcap
  expect_equal "$(shark -Y 'infiniband.mad && (_ws.malformed || _ws.expert.severity >= error)')" ''
  expect_equal "$(shark -Y infiniband.mad -T fields -e _ws.col.Info | tail -5 | xargs)" \
    'CM: ConnectRequest CM: ConnectReply CM: ReadyToUse CM: DisconnectRequest CM: DisconnectReply'
  expect_equal "$(fields cm.req.serviceid.dport cm.req.ip_cm.{sip4,dip4} cm.req.prim_tfcclass deth.q_key)" \
    '0x1c06 127.0.0.1 127.0.0.2 0x68 0x0000000080010000'
  local qp psn
  read -r qp psn < <(fields cm.req.{localqpn,startpsn})
  expect_equal "$(shark -Y "infiniband.bth.opcode == 4 && infiniband.bth.destqp == $qp" \
    -T fields -e infiniband.bth.psn | sed -n 1p)" $((psn))
}

test_a_handshake_alone_is_no_traffic() {
  expect_status 123 fauxnic run --hosts 2 --require-traffic --pcap capture.pcap -- \
    sh -c '! rdma_client -s 127.0.0.2'
  expect_text err 'Connection refused'
  expect_equal "$(fields cm.rej.reason)" 0x0008
}

test_the_fabrics_death_ends_a_wait_for_an_event() {
  fauxnic run --hosts 2 -- bash -c 'trap "" TERM
    FAUXNIC_HOST=1 rdma_server -p 7174 2>server.err &
    fauxnic wait --listening 127.0.0.2:7174 && touch ready && wait' 2>err &
  eventually test -e ready
  pkill -KILL -P "$(pgrep -P $!)" fauxnic-fabric
  expect_status 125 wait $!
  expect_text server.err 'Input/output error'
}
