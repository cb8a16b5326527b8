# shellcheck shell=bash
# libfabric's EFA provider across two hosts. conda_forge.sh runs these too.
#
# The cases from test_an_empty_dgram_cq on restate libfabric's own unit tests of its CQ, with a device
# in place of their mocks. Where releases differ, each expects what that of 1.17 or 2.6 does.

export FI_EFA_ENABLE_SHM_TRANSFER=0
on_efa=(fauxnic run --hosts 2 --set nic.profile=efa --timeout 120s)

is_libfabric_1() { [[ $(libfabric_efa --version) == 1.* ]]; }

# pingpong ENDPOINT SERVICE LARGEST_SIZE [OPTION OF THE RUN...]
pingpong() {
  export -f call_server free_port pingpong_pair
  expect_status 0 "${on_efa[@]}" --require-traffic --result result.json "${@:4}" -- \
    bash -c 'pingpong_pair "$@"' - -p efa -e "$1" -c
  expect_text out "^$3 +10 +=10 "
  expect_json result.json "[.flows[] | select(.messages > 0) | [.service, .src]] | unique == [[\"$2\", 0], [\"$2\", 1]]"
}

test_pingpong_rdm() { pingpong rdm SRD 1m; }
test_pingpong_dgram() { pingpong dgram UD 4k; }

test_pingpong_rdm_on_a_bad_network() {
  pingpong rdm SRD 1m --fault drop:probability=0.01 --fault reorder:probability=0.1
}

# The faults are harmless, and fail the run unless the device has done these operations itself.
test_rma_calls() {
  local faults=(--fault 'delay:opcode=read,by=1us')
  is_libfabric_1 || faults+=(--fault 'delay:opcode=write,by=1us')
  expect_status 0 "${on_efa[@]}" "${faults[@]}" -- env FI_EFA_USE_DEVICE_RDMA=1 libfabric_rma efa
  expect_equal "$(paste -sd, out)" "read,readv,readmsg,write,writev,writemsg,\
writemsg with delivery completion,writedata,inject,injectdata"
}

# steps PATTERN rdm|dgram STEP... matches what libfabric_efa prints, with "; " between its lines.
steps() {
  expect_status 0 "${on_efa[@]}" --clock virtual -- libfabric_efa "${@:2}"
  sed -zE 's/\n$//; s/\n/; /g' out >said
  expect_text said "^$1\$"
}

# After these, each end has had the other's handshake, and a message no longer names its sender.
greet=(open insert send read)
greeted='sent; EAGAIN'
own_id='My host id: i-0fa00000000000000'

test_an_empty_dgram_cq() { steps EAGAIN dgram open read; }
test_an_empty_rdm_cq() { steps EAGAIN rdm open read; }

test_a_receiver_that_falls_silent() {
  local error="4124: Unresponsive receiver \(connection previously established\) .*$own_id .*Peer host id: i-0fa00000000000001"
  if is_libfabric_1; then error='13: Unresponsive receiver'; fi
  steps "$greeted; EAVAIL, prov_errno $error" rdm "${greet[@]}" fault=partition:host=1 send
}

test_a_receiver_that_is_silent_before_its_handshake() {
  local error="4126: Unresponsive receiver \(.*handshake failed\) .*$own_id .*Peer host id: N/A"
  if is_libfabric_1; then error='13: Unresponsive receiver'; fi
  steps "EAVAIL, prov_errno $error" rdm open insert fault=fail-send:host=0,vendor_err=13 send
}

test_a_bad_qp_number() {
  steps "$greeted; EAVAIL, prov_errno 9: .*queue pair.*" rdm "${greet[@]}" peer-closes send
}

test_a_message_that_is_too_long() {
  steps 'EAVAIL, prov_errno 6: Message too long.*' \
    rdm open insert fault=fail-send:host=0,vendor_err=6 send
}

test_a_failed_receive() {
  steps 'EAGAIN; event: [^;]*, prov_errno 13' \
    rdm open insert fault=fail-receive:host=0,vendor_err=13 peer-sends read
}

# 1.17 puts the error on the event queue, and 2.6 drops it. The message is still there.
test_a_failed_poll() {
  local event=''
  if is_libfabric_1; then event='; event: Bad address, prov_errno 0'; fi
  steps "EAGAIN$event; received hello" \
    rdm open insert fault=fail-poll:host=0,errno=EFAULT,count=1 peer-sends read receive
}

# In 1.17 an RDM endpoint makes the device's CQ itself, and frees a block twice if that fails.
test_cq_creation_fails() {
  steps 'fi_cq_open failed' dgram fault=fail-call:host=0,verb=create_cq open
  is_libfabric_1 || steps 'fi_cq_open failed' rdm fault=fail-call:host=0,verb=create_cq open
}

# The message comes while the device has no address handle for its sender, and is read when
# libfabric knows that peer again. So only the completion's GID can tell who sent it.
forget_the_handle=("${greet[@]}" remove peer-sends insert receive)

test_a_forgotten_address_handle() { steps "$greeted; received hello" rdm "${forget_the_handle[@]}"; }

test_a_forgotten_address_handle_without_efas_own_cq() {
  steps "$greeted; EAGAIN" \
    rdm fault=fail-call:host=0,verb=create_cq,nth=1,errno=EOPNOTSUPP "${forget_the_handle[@]}"
}

# 2.6 adds an unknown sender to an address vector of its own.
test_a_removed_peer() {
  local outcome='received hello'
  if is_libfabric_1; then outcome=EAGAIN; fi
  steps "$greeted; $outcome" rdm "${greet[@]}" remove peer-sends receive
}
