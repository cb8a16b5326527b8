# shellcheck shell=bash
# Debian's programs on an EFA device.

on_efa=(fauxnic run --hosts 2 --set nic.profile=efa --timeout 120s)

# srd_pair OPTION... -- PROGRAM [ARGUMENT...] runs a pair of perftest's, with options of the run.
srd_pair() {
  local options=()
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  expect_status 0 "${on_efa[@]}" --require-traffic --result result.json "${options[@]}" -- \
    pair.sh "${@:2}" -c SRD -F
  expect_json result.json '[.flows[] | select(.messages > 0) | [.service, .status]] | unique == [["SRD", "complete"]]'
}

test_send_lat() {
  srd_pair -- ib_send_lat
  expect_text out '^ 2 +1000 +[0-9.]+ '
  srd_pair -- ib_send_lat -s 8928 -n 20
  expect_text out '^ 8928 +20 +[0-9.]+ '
}

test_send_bw() {
  srd_pair -- ib_send_bw
  expect_text out '^ [0-9]+ +1000 +[0-9.]+ '
  srd_pair -- ib_send_bw -b -q 4 -s 8928
  expect_json result.json '[.flows[].bytes] | add == 8 * 1000 * 8928'
}

test_read_bw() {
  srd_pair -- ib_read_bw -n 20 -s 1000000
  expect_json result.json '[.flows[].bytes] | add == 20 * 1000000'
}

test_a_lossy_network_loses_nothing() {
  srd_pair --fault drop:probability=0.02 -- ib_send_bw -s 8192
  expect_json result.json '.totals.retransmits > 0 and ([.flows[].bytes] | add == 1000 * 8192)'
}

test_the_virtual_clock_repeats() {
  local run
  for run in 1 2; do
    srd_pair --clock virtual -- ib_send_lat -n 100
    jq -r .digest result.json >"digest$run"
  done
  expect_equal "$(cat digest1)" "$(cat digest2)"
}

test_ud_pingpong() {
  expect_status 0 "${on_efa[@]}" --require-traffic --result result.json -- \
    pair.sh ibv_ud_pingpong -g 0 -n 100 -e
  expect_json result.json '[.flows[] | select(.service == "UD").messages] | add == 200'
}

test_it_is_described_as_efa() {
  expect_status 0 "${on_efa[@]}" -- ibv_devinfo -v
  expect_text out 'vendor_id:\s+0x1d0f'
  expect_text out 'max_msg_sz:\s+0x22e0'
  expect_text out 'GID\[ *0\]:\s+.*ffff:(7f00:0001|127.0.0.1)'
  expect_status 0 "${on_efa[@]}" -- fi_info -p efa -t FI_EP_RDM -v
  expect_text out 'driver: efa$'
  expect_text out 'domain_id: 64000$'
}

test_each_host_has_its_own_asset_tag() {
  local file
  for file in /sys/{devices/virtual,class}/dmi/id/board_asset_tag; do
    expect_status 0 "${on_efa[@]}" -- bash -c "cat $file; FAUXNIC_HOST=1 cat $file"
    expect_equal "$(xargs <out)" 'i-0fa00000000000000 i-0fa00000000000001'
  done
}

test_correct_programs_pass_a_race_search() {
  expect_status 0 "${on_efa[@]}" --explore 2 -- pair.sh ib_send_lat -c SRD -F -n 20
}

test_the_hang_report_lists_its_queues() {
  expect_status 124 fauxnic run --hosts 2 --set nic.profile=efa --timeout 3s --fault drop:host=0 -- \
    pair.sh ibv_ud_pingpong -g 0 -e
  expect_text err 'sleeps until an event of CQ 1, which .* is armed'
  expect_text err 'host 1, QP 0x[0-9a-f]+ is in RTS.* 500'
}
