# shellcheck shell=bash
# What a host looks like to stock programs.

# on HOST COMMAND... in a fabric of three.
on() { fauxnic run --hosts 3 --timeout 60s -- env FAUXNIC_HOST="$1" "${@:2}"; }

python_on() { on "$1" /usr/bin/python3 -c "from socket import *; print($2)"; }

test_each_host_has_its_own_name_and_boot_id() {
  local boot_id=/proc/sys/kernel/random/boot_id host
  for host in 0 2; do
    expect_equal "$(on $host sh -c 'hostname; uname -n; cat /proc/sys/kernel/hostname' | uniq -c | xargs)" \
      "3 faux-host-$host"
  done
  for host in 0 1 2 2; do on $host cat $boot_id; done >ids
  expect_equal "$(grep -cE '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' ids)" 4
  expect_equal "$(sort -u ids $boot_id | wc -l)" 4
}

test_an_only_host_keeps_the_machines_identity() {
  local show='hostname; uname -a; cat /proc/sys/kernel/hostname /proc/sys/kernel/random/boot_id'
  expect_equal "$(fauxnic run -- sh -c "$show")" "$(sh -c "$show")"
}

test_a_host_that_the_fabric_lacks_has_no_name_and_no_complaint_about_it() {
  local host
  for host in 3 nonsense; do
    expect_status 0 on $host hostname
    expect_equal "$(cat out err)" "$(hostname)"
  done
}

test_names_resolve_both_ways() {
  expect_equal "$(on 1 hostname -i) $(on 1 hostname -f)" '127.0.0.2 faux-host-1'
  expect_equal "$(on 0 getent hosts faux-host-2 127.0.0.2 | xargs)" \
    '127.0.0.3 faux-host-2 127.0.0.2 faux-host-1'
  expect_equal "$(python_on 0 'getaddrinfo("FAUX-HOST-2", 80, type=SOCK_STREAM)[0][4]')" "('127.0.0.3', 80)"
  expect_equal "$(python_on 0 'getnameinfo(("127.0.0.3", 80), NI_NUMERICSERV)')" "('faux-host-2', '80')"
  expect_equal "$(python_on 2 'gethostbyname_ex(getfqdn())')" "('faux-host-2', [], ['127.0.0.3'])"
  expect_status 2 on 0 getent ahosts faux-host-3
  expect_status 2 on 0 getent hosts faux-host-3
  expect_equal "$(python_on 0 'gethostbyname("localhost")')" 127.0.0.1
}

test_ip_shows_the_devices_netdev() {
  expect_equal "$(on 2 ls /sys/class/infiniband/faux0/device/net/)" fauxeth0
  on 2 ip -j addr show fauxeth0 >alone.json
  expect_json alone.json 'length == 1 and (.[0] | .address == "02:00:00:00:00:03" and .operstate == "UP")'
  expect_json alone.json '[.[0].addr_info[] | "\(.local)/\(.prefixlen)"] == ["127.0.0.3/8", "fd66:6175:7800::3/64"]'
  on 2 ip -j addr >all.json
  expect_equal "$(jq -c '.[:1]' all.json)" "$(jq -c . alone.json)"
  expect_equal "$(jq -c '[.[1:][].ifname]' all.json)" "$(ip -j addr | jq -c '[.[].ifname]')"
  expect_equal "$(on 2 ip -br addr show lo)" "$(ip -br addr show lo)"
  expect_equal "$(on 1 ip -br -6 addr show fauxeth0 | xargs)" 'fauxeth0 UP fd66:6175:7800::2/64'
  expect_equal "$(on 1 ip route show dev fauxeth0 | xargs)" '127.0.0.0/8 proto kernel scope link src 127.0.0.2'
  expect_status 1 on 1 ip link show fauxeth1
}

test_libc_and_sysfs_agree_about_the_netdev() {
  local index
  index=$(on 1 cat /sys/class/net/fauxeth0/ifindex)
  expect_equal "$(python_on 1 "if_nametoindex('fauxeth0'), if_indextoname($index), *if_nameindex()[:2]")" \
    "$index fauxeth0 ($index, 'fauxeth0') (1, 'lo')"
  expect_equal "$(on 1 valgrind -q --error-exitcode=9 --leak-check=full hostname -I | cut -d' ' -f1,2)" \
    '127.0.0.2 fd66:6175:7800::2'
  expect_equal "$(on 1 cat /sys/class/infiniband/faux0/{ports/1/gid_attrs/ndevs/0,device/net/fauxeth0/address} | xargs)" \
    'fauxeth0 02:00:00:00:00:02'
  # SIOCGIFADDR
  expect_equal "$(python_on 1 'inet_ntoa(__import__("fcntl").ioctl(socket(), 0x8915, b"fauxeth0".ljust(40, b"\0"))[20:24])')" \
    127.0.0.2
}

save_counters() {
  local host
  for host in 0 1 2; do
    FAUXNIC_HOST=$host find /sys/class/infiniband/faux0/ports/1/{,hw_}counters -type f -exec grep -H . {} + |
      jq -Rn '[inputs | split("/")[-1] | split(":") | {(.[0]): .[1] | tonumber}] | add'
  done | jq -s . >counters.json
}

test_port_counters_match_the_capture() {
  export -f save_counters
  expect_status 0 fauxnic run --hosts 3 --timeout 60s --pcap capture.pcap -- \
    bash -c 'pair.sh ib_write_bw -F -n 20 -s 10000 && save_counters'
  local packets bytes
  # A capture leaves out the 4 bytes of the frame check sequence.
  read -r packets bytes < <(tshark -r capture.pcap -Y 'ip.src == 127.0.0.1' -T fields -e frame.len |
    awk '{ bytes += $1 + 4 } END { print NR, bytes }')
  ((bytes > 200000)) || fail "only $bytes bytes were captured"
  expect_json counters.json ".[0] | .port_xmit_packets == $packets and .port_xmit_data == $((bytes / 4))"
  expect_json counters.json ".[1] | .port_rcv_packets == $packets and .port_rcv_data == $((bytes / 4))"
  expect_json counters.json '.[0].port_rcv_packets == .[1].port_xmit_packets and (.[2] | add == 0)'
}

test_hardware_counters_show_loss() {
  export -f save_counters
  expect_status 0 fauxnic run --hosts 3 --timeout 60s --set network.loss=0.02 --result result.json -- \
    bash -c 'pair.sh ib_write_bw -F -n 50 && save_counters'
  local naks
  naks=$(jq '[.flows[].counters.naks_received] | add' result.json)
  expect_json counters.json "$naks > 0 and .[0].packet_seq_err == $naks and .[1].out_of_sequence >= $naks"
}
